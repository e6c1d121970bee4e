package worker

import (
	"context"
	"log/slog"
	"slices"

	"example.com/kiln/jobs"
	"example.com/kiln/jobs/queue/notify"
	"example.com/kiln/store"
	"example.com/kiln/store/announce"
)

// recorder writes the ends of attempts to Postgres, and notifies the other nodes.
// Its methods wait out an outage, so that no result is lost to one.
type recorder struct {
	worker  string
	store   *store.Store
	bus     *notify.Bus
	retrier retrier
	log     *slog.Logger
	batcher *batcher[store.Completion, bool]
}

// newRecorder returns a recorder that lets results gather while canWait says so.
func newRecorder(worker string, db *store.Store, bus *notify.Bus, retrier retrier, canWait func() bool, log *slog.Logger) *recorder {
	r := &recorder{worker: worker, store: db, bus: bus, retrier: retrier, log: log}
	r.batcher = newBatcher(r.finishAll, completionBytes)
	r.batcher.canWait = canWait
	return r
}

// run serves finish until ctx ends.
func (r *recorder) run(ctx context.Context) { r.batcher.run(ctx) }

// finish stores a job's result, in one transaction with others that come at the same time.
func (r *recorder) finish(ctx context.Context, completion store.Completion) (stored bool) {
	r.moveArtifacts(ctx, &completion)
	return r.batcher.do(completion)
}

// moveArtifacts puts large artifacts in the bucket. A result does not wait for one that is away.
func (r *recorder) moveArtifacts(ctx context.Context, completion *store.Completion) {
	if err := r.store.MoveArtifacts(ctx, completion); err != nil {
		r.log.Warn("cannot put artifacts in the bucket, so they go to Postgres", "job", completion.JobID, "error", err)
	}
}

// finishAll stores results, and reports for each whether it did.
// If Postgres refuses the transaction, it tries each result alone, so that one cannot fail the others.
func (r *recorder) finishAll(ctx context.Context, completions []store.Completion) (stored []bool) {
	var finished []store.FinishedJob
	write := func(completions ...store.Completion) error {
		return r.retrier.do(ctx, func(ctx context.Context) (err error) {
			finished, err = r.store.Finish(ctx, r.worker, completions)
			announce.Finished(r.bus, finished)
			return err
		})
	}
	err := write(completions...)
	if store.IsPermanent(err) && len(completions) > 1 {
		for i := range completions {
			stored = append(stored, r.finishAll(ctx, completions[i:i+1])...)
		}
		return stored
	}
	if store.IsPermanent(err) {
		refusal := err
		if err = write(unstorable(completions[0], refusal)); err == nil {
			r.log.Error("Postgres refused a result, so its job ends as infra_error", "job", completions[0].JobID, "error", refusal)
			return []bool{false}
		}
	}
	stored = make([]bool, len(completions))
	if err != nil {
		r.log.Error("cannot store results; their jobs will run again", "jobs", len(completions), "error", err)
		return stored
	}
	for i := range completions {
		id := completions[i].JobID
		stored[i] = slices.ContainsFunc(finished, func(job store.FinishedJob) bool { return job.JobID == id })
		if !stored[i] {
			r.log.Warn("a result was dropped, because its job was taken back or already has one", "job", id)
		}
	}
	return stored
}

// finishStep stores the result of a held sandbox's step.
func (r *recorder) finishStep(ctx context.Context, completion store.Completion) error {
	r.moveArtifacts(ctx, &completion)
	write := func(ctx context.Context) error { return r.store.FinishStep(ctx, r.worker, completion) }
	err := r.retrier.do(ctx, write)
	if store.IsPermanent(err) {
		completion = unstorable(completion, err)
		err = r.retrier.do(ctx, write)
	}
	announce.Finished(r.bus, []store.FinishedJob{{JobID: completion.JobID}})
	return err
}

// requeue puts a job back in the queue. If Postgres refuses the attempt's audit events, it tries again without them.
func (r *recorder) requeue(ctx context.Context, failed store.FailedAttempt) {
	write := func(ctx context.Context) error {
		finished, err := r.store.Requeue(ctx, r.worker, failed)
		announce.Finished(r.bus, finished)
		return err
	}
	err := r.retrier.do(ctx, write)
	if store.IsPermanent(err) && len(failed.Events) > 0 {
		failed.Events = nil
		err = r.retrier.do(ctx, write)
	}
	if err != nil {
		r.log.Error("cannot give a job back; the rescuer will try again", "job", failed.JobID, "error", err)
	}
}

// unstorable returns what to store in place of a result that Postgres refuses.
func unstorable(completion store.Completion, refusal error) store.Completion {
	refused := jobs.Execution{Status: jobs.StatusInfraError, Message: "kiln could not store the result: " + refusal.Error()}
	return store.Completion{Lease: completion.Lease, Outcome: jobs.Outcome{Execution: refused}}
}

// itemBytes is about what a case, a test or an audit event takes beside its text.
const itemBytes = 128

// completionBytes estimates how much a result adds to a commit.
func completionBytes(completion store.Completion) int {
	outcome := &completion.Outcome
	size := executionBytes(&outcome.Execution) + len(outcome.CompileOutput) + len(outcome.SetupOutput)
	for i := range outcome.Cases {
		c := &outcome.Cases[i]
		size += itemBytes + len(c.Name) + executionBytes(&c.Execution) + len(c.Returned)
	}
	if outcome.Report != nil {
		for _, test := range outcome.Report.Tests {
			size += itemBytes + len(test.ID) + len(test.Name) + len(test.Classname) + len(test.File) + len(test.Message)
		}
	}
	size += itemBytes * len(completion.Events)
	for _, data := range completion.Artifacts {
		size += len(data)
	}
	return size
}

func executionBytes(e *jobs.Execution) int {
	return len(e.Message) + len(e.Stdout) + len(e.Stderr) + len(e.StdoutBase64) + len(e.StderrBase64)
}
