package worker

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"example.com/kiln/jobs"
	"example.com/kiln/jobs/queue/output"
	"example.com/kiln/store"
	"example.com/kiln/worker/runner"
)

// runNextStep runs the sandbox's first waiting step, if it still has one, and stores its result.
// It releases the slot that the caller got for it. An error ends the sandbox.
func (h *heldSandbox) runNextStep(ctx context.Context, releaseSlot func()) error {
	releaseSlot = sync.OnceFunc(releaseSlot)
	defer releaseSlot()
	w := h.worker
	// Resuming comes first, so that it is part of the step's time in the queue.
	if h.paused {
		if err := h.resume(ctx); err != nil {
			return err
		}
	}
	h.setStepWaiting(false)
	var step store.Step
	err := w.retrier.do(ctx, func(ctx context.Context) (err error) {
		step, err = w.Store.NextStep(ctx, w.id, h.claim.Lease)
		return err
	})
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	h.used.Store(true)
	if step.More {
		h.setStepWaiting(true)
	}

	task, err := w.taskOf(h.claim, step.Job)
	if err == nil {
		task.TakeSnapshot, err = w.snapshots.taskOf(h.claim, step)
	}
	if err != nil {
		return err
	}
	task.Interrupt = h.beginStep(step.ID)
	defer h.endStep()
	var endLiveOutput func()
	task.Follow, endLiveOutput = w.liveOutputs.start(h.life.recording, output.Attempt{JobID: step.ID, Worker: w.id, Number: 1}, task.Job.Output)
	endSpan := w.traceAttempt(step.Traceparent, step.ID, 1, step.Queued)
	run, failure := h.session.Step(ctx, task)
	failure = causeOf(ctx, failure)
	defer endSpan(run, failure)
	endLiveOutput()
	releaseSlot()
	return w.recorder.finishStep(h.life.recording, completionOfStep(step, run, failure))
}

func completionOfStep(step store.Step, run runner.Run, failure error) store.Completion {
	outcome := run.Outcome
	outcome.Usage.QueueMS = step.Queued.Milliseconds()
	switch {
	case errors.Is(failure, errCancelled):
		outcome.Status, outcome.Message, outcome.Verdict = jobs.StatusCancelled, "The sandbox was closed during this step.", ""
	case failure != nil:
		outcome.Status, outcome.Message, outcome.Verdict = jobs.StatusInfraError, fmt.Sprintf("kiln could not finish this step: %s.", failure), ""
	}
	return store.Completion{Lease: store.Lease{JobID: step.ID}, Outcome: outcome, Artifacts: run.Artifacts, Events: run.Events}
}
