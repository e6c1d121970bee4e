package store

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"example.com/kiln/jobs"
)

// ErrKeyReused means that an idempotency key was used before, for another request.
var ErrKeyReused = errors.New("this idempotency key was used before with another body; use a new key")

// QueueFullError means that a submission would take its tenant over its cap on queued jobs.
type QueueFullError struct{ Queued, Adding, Cap int }

func (e *QueueFullError) Error() string {
	if e.Adding > e.Cap {
		return fmt.Sprintf("%d jobs are more than the tenant's cap of %d queued jobs; send smaller batches", e.Adding, e.Cap)
	}
	return fmt.Sprintf("the tenant has %d jobs queued, and %d more would pass its cap of %d; try again later", e.Queued, e.Adding, e.Cap)
}

// Submission is one job or one batch that has passed every check.
type Submission struct {
	Caller Caller
	// IdempotencyKey may be empty. RequestHash tells a repeat of a request from another request with the same key.
	IdempotencyKey string
	RequestHash    []byte
	// Batch says whether the jobs form a batch, named Name. If not, there is one job.
	Batch bool
	Name  string
	// Kind is KindSandbox if the one job is a held sandbox. The default is KindJob, or KindStep if Sandbox is set.
	Kind Kind
	// Sandbox names the tenant's held sandbox, if the one job is a step of it.
	Sandbox string
	// WebhookURL is where to report the batch's end, or empty.
	WebhookURL string
	// JobEvent is the type of its jobs' webhooks, if not job.done.
	JobEvent jobs.WebhookType
	// Traceparent names the span of its admission, or is empty.
	Traceparent string
	Count       int
	Jobs        iter.Seq2[NewJob, error]
}

// NewJob is a job in the form in which it is stored.
type NewJob struct {
	Name     string
	Metadata []byte
	// Spec is the JSON of the resolved job, without its name and metadata.
	Spec     []byte
	Priority jobs.Priority
	Need     Need
	// Audit is the JSON detail of its submitted event.
	Audit []byte
	// WebhookURL is where to report the job's end, or empty.
	WebhookURL string
}

// Jobs are written in parts of this size, which bounds the memory that a batch takes.
const (
	partJobs  = 2000
	partBytes = 4 << 20
	// maxBatchLanes bounds the lanes that a batch remembers, in order to explain why it waits.
	maxBatchLanes = 64
)

// Admit stores a submission whole or not at all, and returns the id of its job
// or batch. For a repeat, it returns the first one's id and stores nothing.
func (s *Store) Admit(ctx context.Context, sub Submission) (id string, repeat bool, err error) {
	id = NewID()
	switch {
	case sub.Sandbox != "":
		err = s.writeStep(ctx, sub, id)
	case sub.Batch || sub.Caller.Tenant.MaxQueued > 0:
		err = s.transactUpload(ctx, sub.Caller.Tenant.ID, sub.Caller.Tenant.MaxQueued > 0, func(tx pgx.Tx) error { return writeSubmission(ctx, tx, sub, id) })
	default:
		err = writeSubmission(ctx, s.pool, sub, id)
	}
	if errorCode(err) == uniqueViolation && sub.IdempotencyKey != "" {
		id, err = s.Admitted(ctx, sub.Caller.Tenant.ID, sub.IdempotencyKey, sub.RequestHash)
		return id, true, err
	}
	return id, false, err
}

// Admitted returns the id that an idempotency key stands for, ErrNotFound or ErrKeyReused.
func (s *Store) Admitted(ctx context.Context, tenant int32, key string, requestHash []byte) (string, error) {
	return first(collect(ctx, s.pool, func(row pgx.CollectableRow) (id string, err error) {
		var firstHash []byte
		err = row.Scan(&id, &firstHash)
		if err == nil && !bytes.Equal(firstHash, requestHash) {
			err = ErrKeyReused
		}
		return id, err
	}, "select target, request_hash from idempotency_keys where tenant_id = $1 and key_hash = $2", tenant, hashOf(key)))
}

// writeSubmission inserts the jobs, and their batch if any. A single job takes one round trip.
func writeSubmission(ctx context.Context, db querier, sub Submission, id string) error {
	tenant, batch := sub.Caller.Tenant, &pgx.Batch{}
	if sub.IdempotencyKey != "" {
		// A concurrent repeat waits here for the first to commit, and then fails.
		batch.Queue("insert into idempotency_keys (tenant_id, key_hash, request_hash, target) values ($1, $2, $3, $4)",
			tenant.ID, hashOf(sub.IdempotencyKey), sub.RequestHash, toUUID(id))
	}
	if tenant.MaxQueued > 0 {
		queueCapCheck(batch, tenant, sub.Count)
	}

	var batchID pgtype.UUID
	if sub.Batch {
		batchID = toUUID(id)
	}
	var part jobColumns
	lanes, written := []pgtype.UUID{}, 0
	for job, err := range sub.Jobs {
		if err != nil {
			return err
		}
		if len(part.ids) == partJobs || part.bytes >= partBytes {
			part.queue(batch, sub, batchID, written)
			if err := db.SendBatch(ctx, batch).Close(); err != nil {
				return err
			}
			written += len(part.ids)
			part, batch = jobColumns{}, &pgx.Batch{}
		}
		jobID, lane := id, laneID(tenant.ID, batchID, rank(job.Priority), job.Need)
		if sub.Batch {
			jobID = NewID()
		}
		part.add(jobID, lane, job)
		if len(lanes) < maxBatchLanes && !slices.Contains(lanes, lane) {
			lanes = append(lanes, lane)
		}
	}
	part.queue(batch, sub, batchID, written)
	if sub.Batch {
		batch.Queue("insert into batches (id, tenant_id, name, total, lanes, webhook_url, traceparent) values ($1, $2, $3, $4, $5, nullif($6, ''), nullif($7, ''))",
			batchID, tenant.ID, toBytes(sub.Name), written+len(part.ids), lanes, toText(sub.WebhookURL), sub.Traceparent)
	}
	return db.SendBatch(ctx, batch).Close()
}

// queueCapCheck counts under the tenant's lock, so that concurrent submissions cannot pass the cap together.
func queueCapCheck(batch *pgx.Batch, tenant Tenant, adding int) {
	batch.Queue("select from tenants where id = $1 for no key update", tenant.ID)
	batch.Queue("select count(*) from queue where tenant_id = $1 and worker is null", tenant.ID).QueryRow(func(row pgx.Row) error {
		var queued int
		if err := row.Scan(&queued); err != nil || queued+adding <= tenant.MaxQueued {
			return err
		}
		return &QueueFullError{Queued: queued, Adding: adding, Cap: tenant.MaxQueued}
	})
}

func rank(priority jobs.Priority) int16 {
	switch priority {
	case jobs.PriorityHigh:
		return 1
	case jobs.PriorityLow:
		return -1
	default:
		return 0
	}
}

// jobColumns holds jobs column by column, for one statement to insert.
type jobColumns struct {
	ids, lanes                     []pgtype.UUID
	names, metadata, specs, audits [][]byte
	priorities                     []int16
	isolations, images             []string
	webhookURLs                    []string
	cpus                           []float64
	memory, gpus, disks            []int64
	bytes                          int
}

func (c *jobColumns) add(id string, lane pgtype.UUID, job NewJob) {
	c.ids = append(c.ids, toUUID(id))
	c.lanes = append(c.lanes, lane)
	c.names = append(c.names, toBytes(job.Name))
	c.metadata = append(c.metadata, job.Metadata)
	c.specs = append(c.specs, job.Spec)
	c.audits = append(c.audits, job.Audit)
	c.priorities = append(c.priorities, rank(job.Priority))
	c.isolations = append(c.isolations, string(job.Need.Isolation))
	c.images = append(c.images, strings.Join(job.Need.onDisk(), " "))
	c.cpus = append(c.cpus, job.Need.CPUs)
	c.memory = append(c.memory, job.Need.MemoryBytes)
	c.gpus = append(c.gpus, int64(job.Need.GPUs))
	c.disks = append(c.disks, job.Need.DiskBytes)
	c.webhookURLs = append(c.webhookURLs, toText(job.WebhookURL))
	c.bytes += len(job.Name) + len(job.Metadata) + len(job.Spec) + len(job.Audit)
}

func (c *jobColumns) queue(batch *pgx.Batch, sub Submission, batchID pgtype.UUID, firstPosition int) {
	tenant := sub.Caller.Tenant.ID
	batch.Queue(`
		insert into jobs (id, tenant_id, batch_id, position, name, metadata, spec, kind, traceparent)
		select id, $1, $2, $3::integer + n - 1, name, metadata, spec, $8, nullif($9, '')
		from unnest($4::uuid[], $5::bytea[], $6::bytea[], $7::bytea[]) with ordinality as new (id, name, metadata, spec, n)`,
		tenant, batchID, firstPosition, c.ids, c.names, c.metadata, c.specs, cmp.Or(sub.Kind, KindJob), sub.Traceparent)
	batch.Queue(`
		insert into queue (tenant_id, batch_id, job_id, lane, priority, isolation, images, cpus, memory_bytes, gpus, disk_bytes, webhook_url, webhook_type)
		select $1, $2, job_id, lane, priority, isolation, images, cpus, memory_bytes, gpus, disk_bytes, nullif(url, ''), case when url <> '' then $12 end
		from unnest($3::uuid[], $4::uuid[], $5::smallint[], $6::text[], $7::text[], $8::float8[], $9::bigint[], $10::bigint[], $11::text[], $13::bigint[])
			as new (job_id, lane, priority, isolation, images, cpus, memory_bytes, gpus, url, disk_bytes)`,
		tenant, batchID, c.ids, c.lanes, c.priorities, c.isolations, c.images, c.cpus, c.memory, c.gpus, c.webhookURLs, cmp.Or(sub.JobEvent, jobs.WebhookJobDone), c.disks)
	batch.Queue(`
		insert into audit (tenant_id, batch_id, kind, actor, job_id, detail)
		select $1, $2, $3, $4, * from unnest($5::uuid[], $6::json[])`,
		tenant, batchID, jobs.AuditSubmitted, sub.Caller.Actor(), c.ids, c.audits)
}
