package worker

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"example.com/kiln/internal/sleep"
	"example.com/kiln/jobs"
	"example.com/kiln/jobs/queue/notify"
	"example.com/kiln/jobs/queue/output"
	"example.com/kiln/store"
	"example.com/kiln/worker/runner"
)

// runHeldSandbox opens a held sandbox and runs its steps, which come from Postgres, until something ends it.
// Its owner closes it by cancelling its job, so a cancellation is its normal end.
func (w *Worker) runHeldSandbox(ctx context.Context, life phases, claim *store.Claim, task runner.Task) (run runner.Run, err error) {
	session := w.Runner.NewSession(task)
	held := newHeldSandbox(w, claim, session)
	w.held.add(held)
	defer w.held.remove(held)
	w.Bus.Publish(notify.Opened, claim.JobID)
	defer func() {
		run, err = session.Close(err)
		if err != nil && errors.Is(context.Cause(ctx), errCancelled) {
			run.Outcome.Status, run.Outcome.Message = jobs.StatusOK, "The sandbox was closed."
			err = nil
		}
	}()
	if err := session.Open(ctx); err != nil {
		return runner.Run{}, err
	}
	held.admitBorrowers()
	return runner.Run{}, w.serveSteps(ctx, life, claim, session)
}

// serveSteps runs a session's steps in order, and returns the reason why there can be no more.
func (w *Worker) serveSteps(ctx context.Context, life phases, claim *store.Claim, session Session) error {
	stepQueued := make(chan struct{}, 1)
	stopListening := w.Bus.Listen(notify.Stepped, func(ids []string) {
		if len(ids) == 0 || slices.Contains(ids, claim.JobID) {
			sleep.Wake(stepQueued)
		}
	})
	defer stopListening()

	for ctx.Err() == nil {
		if err := session.Err(); err != nil {
			return err
		}
		step, err := w.awaitStep(ctx, claim, session, stepQueued)
		if err != nil {
			return err
		}
		if err := w.runStep(ctx, life, claim, session, step); err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

// awaitStep waits until the sandbox has a queued step, and marks that step as running.
func (w *Worker) awaitStep(ctx context.Context, claim *store.Claim, session Session, stepQueued <-chan struct{}) (store.Step, error) {
	idle, cancel := session.UntilIdle(ctx)
	defer cancel()
	for {
		// The query runs under ctx, because the idle timeout could cut it off after it has started a step.
		var step store.Step
		err := w.retrier.do(ctx, func(ctx context.Context) (err error) {
			step, err = w.Store.NextStep(ctx, w.id, claim.Lease)
			return err
		})
		if !errors.Is(err, store.ErrNotFound) {
			return step, err
		}
		sleep.UntilWoken(idle, stepQueued, w.tick)
		if idle.Err() != nil {
			return store.Step{}, context.Cause(idle)
		}
	}
}

// runStep runs one step and stores its result. An error ends the sandbox.
func (w *Worker) runStep(ctx context.Context, life phases, claim *store.Claim, session Session, step store.Step) error {
	task, err := w.taskOf(claim, step.Job)
	if err == nil {
		task.TakeSnapshot, err = w.snapshots.taskOf(claim, step)
	}
	if err != nil {
		return err
	}
	var endLiveOutput func()
	task.Follow, endLiveOutput = w.liveOutputs.start(life.recording, output.Attempt{JobID: step.ID, Worker: w.id, Number: 1}, task.Job.Output)
	run, failure := session.Step(ctx, task)
	endLiveOutput()

	outcome := run.Outcome
	outcome.Usage.QueueMS = step.Queued.Milliseconds()
	switch {
	case errors.Is(failure, errCancelled):
		outcome.Status, outcome.Message, outcome.Verdict = jobs.StatusCancelled, "The sandbox was closed during this step.", ""
	case failure != nil:
		outcome.Status, outcome.Message, outcome.Verdict = jobs.StatusInfraError, fmt.Sprintf("kiln could not finish this step: %s.", failure), ""
	}
	return w.recorder.finishStep(life.recording, store.Completion{Lease: store.Lease{JobID: step.ID}, Outcome: outcome, Artifacts: run.Artifacts, Events: run.Events})
}
