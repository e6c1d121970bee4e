// Package admit checks submissions and commits them to Postgres. Every job enters here, whether it came by HTTP or
// by Redis. Every refusal is a *jobs.Problem. Any other error means that kiln failed or that the input could not
// be read.
package admit

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json"

	"example.com/kiln/jobs"
	"example.com/kiln/jobs/queue"
	"example.com/kiln/jobs/queue/notify"
	"example.com/kiln/store"
	"example.com/kiln/store/registries"
	"example.com/kiln/store/secrets"
)

// MaxBlobBytes is the size of the largest blob.
const MaxBlobBytes = 256 << 20

const (
	maxIdempotencyKeyBytes = 1024
	retryAfterSeconds      = 5
)

// Gate admits and cancels jobs. It is safe for concurrent use.
type Gate struct {
	Store     *store.Store
	Redis     *queue.Conn
	Bus       *notify.Bus
	Languages *jobs.Languages
	// Maximums are the operator's. They apply where a tenant has none of its own.
	Maximums jobs.Limits
	// Secrets seals the secrets of jobs. Without a key, those that have any are refused.
	Secrets secrets.Keyring
	// Registries resolves the images that are OCI references.
	Registries *registries.Access
	// CheckWebhook, if set, returns a *jobs.FieldError for a URL that could never be reached.
	CheckWebhook func(ctx context.Context, url string) error
	// Demand returns how much of a worker's capacity a resolved job needs.
	Demand func(*jobs.Job) (cpus float64, memoryBytes int64)
}

// Receipt names the job or the batch that a submission made.
type Receipt struct {
	ID string
	// Repeat says that an earlier submission with the same idempotency key made it.
	Repeat bool
	Jobs   int
}

// Job admits one job, and leaves the caller's value as it was. idempotencyKey may be empty.
func (g *Gate) Job(ctx context.Context, caller store.Caller, idempotencyKey string, job jobs.Job) (Receipt, error) {
	return g.JobReportedAs(ctx, caller, idempotencyKey, job, jobs.WebhookJobDone)
}

// JobReportedAs is like Job, for a drop-in route whose webhook has its own format.
func (g *Gate) JobReportedAs(ctx context.Context, caller store.Caller, idempotencyKey string, job jobs.Job, event jobs.WebhookType) (Receipt, error) {
	hash := sha256.New()
	if err := json.MarshalWrite(hash, job, json.Deterministic(true)); err != nil {
		return Receipt{}, asProblem(unencodable(err))
	}
	submission := store.Submission{Caller: caller, IdempotencyKey: idempotencyKey, RequestHash: hash.Sum(nil), Count: 1, JobEvent: event}
	receipt, err := g.enqueue(ctx, submission, func(p *preparer) error {
		// Over copies the job, whose contents the preparer may rewrite.
		return p.resolveAndAdd(ctx, "", jobs.Job{}.Over(job), submission.RequestHash)
	})
	return receipt, asProblem(err)
}

// Batch admits the batch whose JSON is in body, whole or not at all, in bounded memory.
func (g *Gate) Batch(ctx context.Context, caller store.Caller, idempotencyKey string, body io.Reader) (Receipt, error) {
	var header batchHeader
	batch, err := readBatch(ctx, caller.Tenant.ID, body, &header)
	if err != nil {
		return Receipt{}, asProblem(err)
	}
	defer batch.body.Close()
	receipt, err := g.admitBatch(ctx, caller, idempotencyKey, header, batch)
	return receipt, asProblem(err)
}

func (g *Gate) admitBatch(ctx context.Context, caller store.Caller, idempotencyKey string, header batchHeader, batch *rawBatch) (Receipt, error) {
	submission := store.Submission{
		Caller: caller, IdempotencyKey: idempotencyKey, RequestHash: batch.hash, Batch: true, Name: header.Name, Count: len(batch.jobs),
	}
	if header.Webhook != nil {
		submission.WebhookURL = header.Webhook.URL
	}
	release, err := reserve(ctx, batch.decodedBytes())
	if err != nil {
		return Receipt{}, err
	}
	defer release()
	return g.enqueue(ctx, submission, func(p *preparer) error { return p.addBatch(ctx, header, batch) })
}

// enqueue admits a submission that needs a worker, and notifies the dispatcher.
func (g *Gate) enqueue(ctx context.Context, submission store.Submission, prepare func(*preparer) error) (Receipt, error) {
	receipt, err := g.admit(ctx, submission, prepare)
	if err == nil && !receipt.Repeat {
		g.Bus.Publish(notify.Backlog)
	}
	return receipt, err
}

// commit stores the jobs that prepare adds. For a repeated submission it returns the first receipt, and does not call prepare.
func (g *Gate) commit(ctx context.Context, submission store.Submission, prepare func(*preparer) error) (Receipt, error) {
	if key := submission.IdempotencyKey; len(key) > maxIdempotencyKeyBytes {
		return Receipt{}, &jobs.FieldError{Field: "idempotency_key", Problem: fmt.Sprintf("is longer than the maximum of %d bytes", maxIdempotencyKeyBytes)}
	} else if key != "" {
		// A repeat gets its first answer, even if the rules or the workers have changed since.
		id, err := g.Store.Admitted(ctx, submission.Caller.Tenant.ID, key, submission.RequestHash)
		if !errors.Is(err, store.ErrNotFound) {
			return Receipt{ID: id, Repeat: true, Jobs: submission.Count}, err
		}
	}
	p := newPreparer(g, submission.Caller)
	defer p.prepared.Close()
	if err := prepare(p); err != nil {
		return Receipt{}, err
	}
	if err := p.blobs.commit(ctx); err != nil {
		return Receipt{}, err
	}
	submission.Jobs = p.all
	id, repeat, err := g.Store.Admit(ctx, submission)
	if err != nil {
		return Receipt{}, err
	}
	return Receipt{ID: id, Repeat: repeat, Jobs: submission.Count}, nil
}

func (g *Gate) checkWebhook(ctx context.Context, webhook *jobs.Webhook) error {
	if err := webhook.Check(); err != nil || webhook == nil || g.CheckWebhook == nil {
		return err
	}
	return g.CheckWebhook(ctx, webhook.URL)
}

// Blob stores body for the tenant, in bounded memory, and returns its digest.
func (g *Gate) Blob(ctx context.Context, tenant int32, body io.Reader) (string, error) {
	data := requestSpool{tenant: tenant}
	defer data.Close()
	hash := sha256.New()
	size, err := io.Copy(io.MultiWriter(&data, hash), io.LimitReader(body, MaxBlobBytes+1))
	if err != nil {
		return "", asProblem(err)
	}
	if size > MaxBlobBytes {
		return "", tooLarge("", "the blob is larger than the maximum of %d MiB", MaxBlobBytes>>20)
	}
	digest := fmt.Sprintf("sha256:%x", hash.Sum(nil))
	return digest, g.Store.PutBlob(ctx, tenant, digest, size, data.reader())
}
