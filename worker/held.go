package worker

import (
	"context"
	"errors"
	"time"

	"example.com/kiln/internal/sleep"
	"example.com/kiln/jobs"
	"example.com/kiln/jobs/queue/notify"
	"example.com/kiln/store"
	"example.com/kiln/worker/runner"
)

// auditInterval is how often a held sandbox's events from between its steps are stored, if it has any.
const auditInterval = 5 * time.Second

// runHeldSandbox opens a held sandbox and runs its steps, which come from Postgres, until something ends it.
// Its owner closes it by cancelling its job, so a cancellation is its normal end.
// It opens in the slot of a plain job, and then calls releaseSlot.
func (w *Worker) runHeldSandbox(ctx context.Context, life phases, claim *store.Claim, task runner.Task, releaseSlot func()) (run runner.Run, err error) {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	h := newHeldSandbox(w, life, claim, &task.Job, w.Runner.NewSession(task), end)
	w.held.add(h)
	defer w.held.remove(h)
	w.Bus.Publish(notify.Opened, claim.JobID)
	releaseMemory := func() {}
	defer func() {
		run, err = h.session.Close(causeOf(ctx, err))
		releaseMemory()
		if err != nil && errors.Is(context.Cause(ctx), errCancelled) {
			run.Outcome.Status, run.Outcome.Message = jobs.StatusOK, "The sandbox was closed."
			err = nil
		}
	}()
	if err := h.session.Open(ctx); err != nil {
		return runner.Run{}, err
	}
	pausable := w.Overcommit > 1 && h.session.CanPause()
	releaseMemory = w.keepIdleShare(claim.JobID, w.idleShare(&task.Job, pausable))
	releaseSlot()
	if err := h.markOpen(ctx); err != nil {
		return runner.Run{}, err
	}
	// The dispatcher can now fill the sandbox's place in the window, and steps may have come before the claim.
	w.Bus.Publish(notify.Vacated, claim.JobID)
	sleep.Wake(w.held.pollNow)
	h.noteOpen(pausable)
	return runner.Run{}, h.serve(ctx)
}

func (h *heldSandbox) markOpen(ctx context.Context) error {
	return h.worker.retrier.do(ctx, func(ctx context.Context) error {
		return h.worker.Store.MarkSandboxOpen(ctx, h.claim.Lease, h.job.Limits.TotalSeconds.Duration())
	})
}

// serve does all that an open sandbox is asked to, one thing at a time, and returns the reason why it must end.
func (h *heldSandbox) serve(ctx context.Context) (err error) {
	// slot is nil unless the sandbox waits for one.
	var slot <-chan func()
	waiting, stopWaiting := context.WithCancel(ctx)
	defer stopWaiting()
	audits := time.NewTicker(auditInterval)
	defer audits.Stop()
	draining := h.life.taking.Done()

	for err == nil {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err := h.session.Err(); err != nil {
			return err
		}
		demand := h.demand()
		if demand.borrowed && h.paused {
			err = h.resume(ctx)
			continue
		}
		if demand.step && slot == nil {
			slot = h.worker.stepSlots.request(waiting, h.claim, h.job)
		}
		var idled <-chan time.Time
		if !demand.step && !demand.borrowed {
			left := h.job.IdleSeconds.Duration() - time.Since(demand.lastUsed)
			if left <= 0 {
				err = h.endUnlessStepped(ctx)
				continue
			}
			idled = time.After(left)
		}

		select {
		case release := <-slot:
			slot = nil
			err = h.runNextStep(ctx, release)
		case done := <-h.pauseRequests:
			err = h.pause(ctx)
			close(done)
		case <-draining:
			draining, h.drainBegan = nil, time.Now()
		case <-h.handOverDue(demand.borrowed):
			err = h.handOver(ctx)
		case <-audits.C:
			err = h.storeEvents()
		case <-idled:
		case <-h.wake:
		case <-h.session.Died():
		case <-ctx.Done():
		}
	}
	return err
}

// endUnlessStepped returns the cause with which an idle sandbox ends, unless it has a step that it has not heard of yet.
func (h *heldSandbox) endUnlessStepped(ctx context.Context) error {
	var notices []store.SandboxNotice
	err := h.worker.retrier.do(ctx, func(ctx context.Context) (err error) {
		notices, err = h.worker.Store.SandboxNotices(ctx, []string{h.claim.JobID}, 0)
		return err
	})
	if err != nil {
		return err
	}
	if len(notices) == 0 || !notices[0].StepWaiting {
		return runner.Idled(h.job)
	}
	h.setStepWaiting(true)
	return nil
}
