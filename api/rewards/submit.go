package rewards

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sync/semaphore"

	"example.com/kiln/api/admit"
	"example.com/kiln/internal/budget"
	"example.com/kiln/jobs"
	"example.com/kiln/jobs/eval"
	"example.com/kiln/jobs/records"
	"example.com/kiln/store"
)

// maxProblemsBytes bounds one request's problems and the tests that they unpack to, since a tiny request can name huge blobs.
const maxProblemsBytes = 8 << 30

// Submission says where the rewards of a request are.
type Submission struct {
	BatchID string   `json:"batch_id,omitzero" doc:"The batch of the samples that run. Absent if none does."`
	Rewards []Reward `json:"rewards" doc:"Those of the samples that failed without running."`
}

// errNoJobs keeps an empty batch from being submitted.
var errNoJobs = errors.New("no sample has a job")

// turns has a semaphore for each tenant, whose requests are read one at a time. So its many requests hold up no other tenant's.
var turns sync.Map

func turnOf(tenant int32) *semaphore.Weighted {
	turn, _ := turns.LoadOrStore(tenant, semaphore.NewWeighted(1))
	return turn.(*semaphore.Weighted)
}

// Submit admits a batch for the Request whose JSON is in body, whole or not at all.
func Submit(ctx context.Context, gate *admit.Gate, caller store.Caller, idempotencyKey string, body io.Reader) (Submission, error) {
	batch := batchWriter{store: gate.Store, tenant: caller.Tenant.ID}
	receipt, err := gate.WrittenBatch(ctx, caller, idempotencyKey, func(to io.Writer) error {
		turn := turnOf(caller.Tenant.ID)
		if err := turn.Acquire(ctx, 1); err != nil {
			return err
		}
		defer turn.Release(1)
		data, release, err := admit.ReadBody(ctx, caller.Tenant.ID, body, MaxRequestBytes)
		defer release()
		if err != nil {
			return err
		}
		if len(data) > MaxRequestBytes {
			return tooLarge("the request is larger than the maximum of %d MiB; split it, or upload large problems as blobs", MaxRequestBytes>>20)
		}
		if err := jobs.Decode(data, &batch.request); err != nil {
			return err
		}
		defer func() { batch.request = Request{} }()
		batch.to = to
		return batch.write(ctx)
	})
	if errors.Is(err, errNoJobs) {
		err = nil
	}
	return Submission{BatchID: receipt.ID, Rewards: batch.failed}, err
}

func tooLarge(format string, args ...any) error {
	const status = http.StatusRequestEntityTooLarge
	return &jobs.Problem{Title: http.StatusText(status), Status: status, Detail: fmt.Sprintf(format, args...)}
}

// batchWriter writes the JSON of a request's batch, with one problem in memory at a time.
type batchWriter struct {
	store   *store.Store
	tenant  int32
	request Request
	to      io.Writer

	failed                    []Reward
	batchBytes, problemsBytes int64
}

func (w *batchWriter) write(ctx context.Context) error {
	byProblem, err := w.request.samplesByProblem()
	if err != nil {
		return err
	}
	for i, places := range byProblem {
		if err := w.writeProblem(ctx, i, places); err != nil {
			return err
		}
	}
	if w.batchBytes == 0 {
		return errNoJobs
	}
	_, err = io.WriteString(w.to, "]}")
	return err
}

// problemReaders bounds the problems that are in memory at once.
var problemReaders = semaphore.NewWeighted(2)

// writeProblem writes the jobs of one problem's samples.
func (w *batchWriter) writeProblem(ctx context.Context, place int, samples []int) error {
	if err := problemReaders.Acquire(ctx, 1); err != nil {
		return err
	}
	defer problemReaders.Release(1)
	problem, err := w.readProblem(ctx, place)
	for i := 0; err == nil && i < len(samples); i++ {
		err = cmp.Or(w.writeSample(problem, samples[i]), ctx.Err())
	}
	return err
}

// readProblem reads one of the request's problems, and stores its tests.
func (w *batchWriter) readProblem(ctx context.Context, place int) (*eval.Problem, error) {
	defer budget.Release(ctx)
	field, content := fmt.Sprintf("problems[%d]", place), w.request.Problems[place]
	if content.Blob != "" {
		var err error
		if content.Data, err = w.store.Blob(ctx, w.tenant, content.Blob); errors.Is(err, store.ErrNotFound) {
			return nil, refusal(field, "names a blob that is not there; upload it first")
		} else if err != nil {
			return nil, err
		}
	}
	problem, err := eval.ParseProblem(records.FromPython(content.Data), place, w.request.options(), func(*eval.Problem) bool { return true })
	if err != nil {
		return nil, refusal(field, "cannot be read: %v", err)
	}
	blobs := map[string][]byte{}
	w.problemsBytes += int64(len(content.Data))
	for _, blob := range problem.Blobs {
		if len(blob) > admit.MaxBlobBytes {
			return nil, refusal(field, "has tests that are larger than the maximum of %d MiB", admit.MaxBlobBytes>>20)
		}
		blobs[jobs.Digest(blob)] = blob
		w.problemsBytes += int64(len(blob))
	}
	if w.problemsBytes > maxProblemsBytes {
		return nil, tooLarge("the problems and their tests are larger than the maximum of %d GiB; split the request", maxProblemsBytes>>30)
	}
	problem.Blobs = nil
	return problem, w.store.PutBlobs(ctx, w.tenant, blobs)
}

// writeSample writes a sample's job, or records that it has failed without one.
func (w *batchWriter) writeSample(problem *eval.Problem, place int) error {
	given := w.request.Samples[place]
	sample, err := eval.ParseCompletion(jsontext.Value(given.Completion))
	if err != nil {
		return refusal(fmt.Sprintf("samples[%d].completion", place), "%v", err)
	}
	sample.InLanguage(given.Language)
	prepared := problem.Prepare(&sample, w.request.options())
	var job []byte
	if prepared.Failure == "" {
		prepared.Job.Metadata, _ = json.Marshal(label{&place, problem.Token, w.request.PartialCredit}) // A token is ASCII.
		// A repeat is told by the hash of its batch, so the bytes must be the same each time.
		if job, err = json.Marshal(prepared.Job, json.Deterministic(true), jsontext.AllowInvalidUTF8(true)); err != nil {
			return err
		}
		if len(job) > eval.MaxSampleBytes {
			if len(given.Completion) < len(job)/2 {
				return refusal(fmt.Sprintf("problems[%d]", given.Problem), "has so much code that a job is larger than the maximum of %d MiB", jobs.MaxJobBytes>>20)
			}
			prepared.Failure = eval.TooLarge
		}
	}
	if prepared.Failure != "" {
		w.failed = append(w.failed, Reward{Sample: place, Reward: new(0.0), Cause: "not_submitted", Why: prepared.Failure})
		return nil
	}
	before := ","
	if w.batchBytes == 0 {
		before = fmt.Sprintf(`{"name":%q,"jobs":[`, "rewards: "+problem.Set)
	}
	if w.batchBytes += int64(len(job)); w.batchBytes > jobs.MaxBatchBytes {
		return tooLarge("the samples' jobs are larger than the maximum of %d MiB; split the request", jobs.MaxBatchBytes>>20)
	}
	_, err = fmt.Fprintf(w.to, "%s%s", before, job)
	return err
}
