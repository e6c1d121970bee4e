package worker

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"example.com/kiln/internal/sleep"
	"example.com/kiln/jobs"
	"example.com/kiln/jobs/queue/notify"
	"example.com/kiln/jobs/queue/output"
	"example.com/kiln/sandbox"
	"example.com/kiln/store"
	"example.com/kiln/worker/build"
	"example.com/kiln/worker/pull"
	"example.com/kiln/worker/runner"
)

const (
	// slotTimeout is how long a job that was claimed ahead waits for a slot. Then it goes back, since another worker may have one.
	slotTimeout = time.Second
	// failurePause, times the attempt's number, gives a transient fault time to pass before the job is tried again.
	failurePause = 200 * time.Millisecond
)

var errNoSlot = errors.New("its worker had no slot for it after all")

// attempt claims a job, runs it and records how it went. It releases the job's share of w.claimed.
func (w *Worker) attempt(life phases, request store.ClaimRequest, share *allocation) {
	var claim *store.Claim
	releaseShare := sync.OnceFunc(func() { w.claimed.release(share, claim != nil) })
	defer releaseShare()
	cancels, ok := w.leases.begin(request.JobID)
	if !ok {
		return
	}
	claim = w.claimer.claim(request)
	if claim == nil {
		w.leases.end(store.Lease{JobID: request.JobID})
		return
	}
	ctx, interrupt := context.WithCancelCause(life.running)
	defer interrupt(nil)
	w.leases.add(claim.Lease, interrupt, cancels)

	endSpan := w.traceAttempt(claim.Traceparent, claim.JobID, claim.Attempt, claim.Queued)
	run, err := w.run(ctx, life, claim, share.need, releaseShare)
	// The next job starts while this one is recorded, unless this one must have the worker to itself.
	if share.need != wholeWorker {
		releaseShare()
	}
	err = causeOf(ctx, err)

	requeued := w.record(life, claim, run, err)
	endSpan(run, err)
	w.leases.end(claim.Lease)
	if requeued {
		w.Bus.Publish(notify.Vacated, claim.JobID)
	}
}

// run waits for a slot, and runs a claimed job in it. An error means that the attempt has no result.
// A held sandbox gives up the slot, and calls releaseShare, as soon as it is open.
func (w *Worker) run(ctx context.Context, life phases, claim *store.Claim, need amount, releaseShare func()) (run runner.Run, err error) {
	claimed := time.Now()
	waiting, cancel := context.WithTimeout(ctx, slotTimeout)
	defer cancel()
	slot := w.running.request(claim.JobID, need)
	releaseSlot := sync.OnceFunc(func() { w.running.release(slot, true) })
	defer releaseSlot()
	if !slot.await(waiting) {
		return run, errNoSlot
	}
	if life.taking.Err() != nil {
		return run, errStopping
	}
	queued := claim.Queued + time.Since(claimed)

	task, err := w.taskOf(claim, claim.Job)
	if err != nil {
		return run, err
	}
	task.Submitted = claimed.Add(-claim.Queued)
	resumeHandover(claim, &task.Job)
	task.Origin = func(ctx context.Context) (runner.Origin, error) {
		return w.snapshots.open(ctx, claim, task.Submitted, task.Job.NeedsRoot())
	}
	if claim.Need.FleetImage != "" {
		task.Image = func(ctx context.Context) (sandbox.Image, func(), error) {
			return w.openImage(ctx, claim.Need.Pull(), task.Submitted, &task.Job)
		}
	}
	if claim.Kind == store.KindBuild {
		task.Build = build.Task{Claim: claim, Worker: w.id, Layers: w.Layers}.Run
	}
	task.SetupBegan = w.workload.noteSetup
	defer func() {
		if cause := recover(); cause != nil {
			w.Log.Error("the runner panicked", "job", claim.JobID, "panic", cause, "stack", string(debug.Stack()))
			err = fmt.Errorf("the runner panicked: %v", cause)
		}
	}()
	var endLiveOutput func()
	task.Follow, endLiveOutput = w.liveOutputs.start(life.recording, output.Attempt{JobID: claim.JobID, Worker: w.id, Number: claim.Attempt}, task.Job.Output)
	defer endLiveOutput()
	if claim.Kind == store.KindSandbox {
		run, err = w.runHeldSandbox(ctx, life, claim, task, func() {
			releaseSlot()
			releaseShare()
		})
	} else {
		run, err = w.Runner.Run(ctx, task)
	}
	run.Outcome.Usage.QueueMS = queued.Milliseconds()
	if err == nil && run.Outcome.Status == jobs.StatusSandboxCrash && life.taking.Err() != nil {
		return run, errStopping // The signal that stops the worker may have reached its sandbox too.
	}
	if ctx.Err() == nil && !mustWait(err) {
		w.images.noteRun(task.Job.Image, err)
	}
	return run, err
}

// causeOf returns the reason why ctx ended in place of err, which then only follows from it. A handover is no failure, and stays.
func causeOf(ctx context.Context, err error) error {
	if err == nil || ctx.Err() == nil || errors.Is(err, errHandedOver) {
		return err
	}
	return context.Cause(ctx)
}

// mustWait says whether an attempt has run nothing, because its job has to wait for a set-up or a pull.
func mustWait(err error) bool { return awaitedSetup(err) != "" || errors.Is(err, pull.ErrNotPulled) }

// awaitedSetup returns the id of the cached set-up that a job has to wait for, if err says so, and otherwise "".
func awaitedSetup(err error) string {
	if pending, ok := errors.AsType[*runner.SetupPendingError](err); ok {
		return pending.ID
	}
	return ""
}

// taskOf decodes the claimed job, or one of its steps, and decrypts its secrets.
func (w *Worker) taskOf(claim *store.Claim, decode func() (jobs.Job, error)) (runner.Task, error) {
	job, err := decode()
	if err == nil {
		err = w.Secrets.Open(claim.Tenant, &job)
	}
	return runner.Task{Job: job, Tenant: claim.Tenant, Batch: claim.Batch, Blob: func(ctx context.Context, digest string) ([]byte, error) {
		return w.blobs.get(ctx, claim.TenantID, digest)
	}}, err
}

// record stores an attempt's result, or puts its job back in the queue. It reports whether the job may be queued again.
func (w *Worker) record(life phases, claim *store.Claim, run runner.Run, failure error) (requeued bool) {
	completion := store.Completion{Lease: claim.Lease, Outcome: run.Outcome, Artifacts: run.Artifacts, Events: run.Events}
	outcome := &completion.Outcome
	switch {
	case errors.Is(failure, errCancelled):
		cancelled := store.CancelledOutcome()
		outcome.Status, outcome.Message, outcome.Verdict = cancelled.Status, cancelled.Message, ""
		fallthrough
	case failure == nil:
		if w.recorder.finish(life.recording, completion) {
			w.Log.Info("job finished", "job", claim.JobID, "tenant", claim.Tenant, "attempt", claim.Attempt,
				"status", outcome.Status, "verdict", outcome.Verdict, "wall_ms", outcome.Usage.WallMS)
		}
		return false
	case errors.Is(failure, errHandedOver):
		w.Log.Info("a held sandbox was handed on", "job", claim.JobID)
		return true
	case errors.Is(failure, errLeaseLost):
		w.Log.Warn("a job was taken back, so its attempt here was stopped", "job", claim.JobID)
		return false
	}

	// No failure counts while the worker stops, because whatever stops it may have hit its sandboxes too.
	free := errors.Is(failure, errNoSlot) || mustWait(failure) || life.taking.Err() != nil
	if !free {
		w.Log.Warn("an attempt failed", "job", claim.JobID, "attempt", claim.Attempt, "error", failure)
		failure = fmt.Errorf("its worker failed: %w", failure)
		sleep.For(life.taking, time.Duration(claim.Attempt)*failurePause)
	}
	w.recorder.requeue(life.recording, store.FailedAttempt{
		Lease: claim.Lease, Reason: failure.Error(), Free: free, AwaitedSetup: awaitedSetup(failure), Events: run.Events,
	})
	return true
}
