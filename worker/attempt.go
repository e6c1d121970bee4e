package worker

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"example.com/kiln/jobs"
	"example.com/kiln/jobs/queue/notify"
	"example.com/kiln/jobs/queue/output"
	"example.com/kiln/jobs/queue/tickets"
	"example.com/kiln/store"
	"example.com/kiln/worker/runner"
)

const (
	// A job that was claimed ahead goes back if no slot comes free this soon, since another worker may have one.
	aheadPatience = time.Second
	// failurePause, times the attempt, lets a passing fault pass before the job is tried again.
	failurePause = 200 * time.Millisecond
)

var errNoSlot = errors.New("its worker had no slot for it after all")

// take makes room for a ticket's job and starts an attempt. It returns when the worker could take another.
func (w *Worker) take(ctx context.Context, life phases, route string, ticket tickets.Ticket) {
	if ctx.Err() != nil {
		return
	}
	need := spaceOf(1, store.Resources{CPUs: ticket.CPUs, MemoryBytes: ticket.MemoryBytes, GPUs: ticket.GPUs})
	if ticket.Alone {
		need = wholeWorker
	}
	place := w.taken.join(ticket.JobID, need)
	ask, admitted := w.awaitRoom(ctx, life, place, store.ClaimRequest{JobID: ticket.JobID, Route: route})
	if !admitted {
		w.taken.leave(place, false)
		return
	}
	w.attempts.Go(func() { w.attempt(life, ask, place) })
	w.taken.awaitVacancy(ctx)
}

// attempt claims a job, runs it, and records what came of it. It gives back the room that take made.
func (w *Worker) attempt(life phases, ask store.ClaimRequest, place *place) {
	var claim *store.Claim
	vacate := sync.OnceFunc(func() { w.taken.leave(place, claim != nil) })
	defer vacate()
	cancels, fresh := w.leases.begin(ask.JobID)
	if !fresh {
		return
	}
	if claim = w.claims.do(ask); claim == nil {
		w.leases.end(store.Lease{JobID: ask.JobID})
		return
	}
	ctx, interrupt := context.WithCancelCause(life.running)
	defer interrupt(nil)
	if w.leases.hold(claim.Lease, interrupt, cancels) {
		ring(w.changed)
	}

	run, err := w.run(ctx, life, claim, place.need)
	// The next job starts while this one is recorded, unless this one must have the worker to itself.
	if place.need != wholeWorker {
		vacate()
	}
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	requeued := w.record(life, claim, run, err)
	if w.leases.end(claim.Lease); requeued {
		w.Bus.Publish(notify.Backlog)
	}
}

func (w *Worker) run(ctx context.Context, life phases, claim *store.Claim, need space) (run runner.Run, err error) {
	claimed := time.Now()
	patience, cancel := context.WithTimeout(ctx, aheadPatience)
	defer cancel()
	slot := w.running.join(claim.JobID, need)
	defer w.running.leave(slot, true)
	if !slot.await(patience) {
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
	task.Submitted, task.SetupBegan = claimed.Add(-claim.Queued), w.activity.noteSetup
	defer func() {
		if cause := recover(); cause != nil {
			w.Log.Error("the runner panicked", "job", claim.JobID, "panic", cause, "stack", string(debug.Stack()))
			err = fmt.Errorf("the runner panicked: %v", cause)
		}
	}()
	var endFeed func()
	task.Follow, endFeed = w.feeds.start(life.recording, output.Attempt{JobID: claim.JobID, Worker: w.id, Number: claim.Attempt}, task.Job.Output)
	defer endFeed()
	if task.Job.Held() {
		defer w.activity.noteHeld(need)()
		run, err = w.runHeldSandbox(ctx, life, claim, task)
	} else {
		run, err = w.Runner.Run(ctx, task)
	}
	run.Outcome.Usage.QueueMS = queued.Milliseconds()
	if err == nil && run.Outcome.Status == jobs.StatusSandboxCrash && life.taking.Err() != nil {
		return run, errStopping // What stops the worker may have signalled its sandbox too.
	}
	if ctx.Err() == nil && awaitedSetup(err) == "" {
		w.images.noteRun(task.Job.Image, err)
	}
	return run, err
}

// awaitedSetup names the set-up that a job has to wait for, if that is what err says.
func awaitedSetup(err error) string {
	if pending, ok := errors.AsType[*runner.SetupPendingError](err); ok {
		return pending.ID
	}
	return ""
}

// taskOf reads the claimed job, or one of its steps, and opens its secrets.
func (w *Worker) taskOf(claim *store.Claim, read func() (jobs.Job, error)) (runner.Task, error) {
	job, err := read()
	if err == nil {
		err = w.Secrets.Open(claim.Tenant, &job)
	}
	return runner.Task{Job: job, Tenant: claim.Tenant, Blob: func(ctx context.Context, digest string) ([]byte, error) {
		return w.blob(ctx, claim.TenantID, digest)
	}}, err
}

// record stores what an attempt came to, and says whether the job may be waiting again.
func (w *Worker) record(life phases, claim *store.Claim, run runner.Run, failure error) (requeued bool) {
	ending := store.Completion{Lease: claim.Lease, Outcome: run.Outcome, Artifacts: run.Artifacts, Events: run.Events}
	switch {
	case errors.Is(failure, errCancelled):
		cancelled := store.CancelledOutcome()
		ending.Outcome.Status, ending.Outcome.Message, ending.Outcome.Verdict = cancelled.Status, cancelled.Message, ""
		fallthrough
	case failure == nil:
		w.results.do(ending)
		w.Log.Info("job ended", "job", claim.JobID, "tenant", claim.Tenant, "attempt", claim.Attempt,
			"status", ending.Outcome.Status, "verdict", ending.Outcome.Verdict, "wall_ms", ending.Outcome.Usage.WallMS)
		return false
	case errors.Is(failure, errLeaseLost):
		w.Log.Warn("a job was taken back, so its attempt here was stopped", "job", claim.JobID)
		return false
	}

	// Whatever stops a worker may have hit its sandboxes too, so no failure counts from then on.
	free := errors.Is(failure, errNoSlot) || awaitedSetup(failure) != "" || life.taking.Err() != nil
	if !free {
		w.Log.Warn("an attempt failed", "job", claim.JobID, "attempt", claim.Attempt, "error", failure)
		failure = fmt.Errorf("its worker failed: %w", failure)
		wait(life.taking, nil, time.Duration(claim.Attempt)*failurePause)
	}
	w.requeue(life.recording, store.FailedAttempt{
		Lease: claim.Lease, Reason: failure.Error(), Free: free, AwaitedSetup: awaitedSetup(failure), Events: run.Events,
	})
	return true
}
