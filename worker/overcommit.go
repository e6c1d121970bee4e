package worker

import (
	"context"
	"slices"
	"time"

	"example.com/kiln/internal/sleep"
	"example.com/kiln/jobs"
	"example.com/kiln/store"
)

// An open held sandbox is placed with only a part of its memory limit. When the sandboxes really use
// more memory than the worker has for them, the worker pauses those that have been idle longest.

const (
	// DefaultOvercommit places a sandbox with the default memory limit as 64 MiB.
	DefaultOvercommit = 32
	// leastIdleBytes is more than a sandbox takes that runs nothing. None is placed with less, unless its limit is lower.
	leastIdleBytes = 48 << 20
	// pressureShare is the part of their memory at which sandboxes begin to be paused. The rest is for them to grow into meanwhile.
	pressureShare = 0.9
	// pauseRetryDelay is how long a sandbox is left alone after it could not be paused.
	pauseRetryDelay = time.Minute
)

// idleShare returns the capacity that an open sandbox keeps. It has no slot and no CPUs.
func (w *Worker) idleShare(job *jobs.Job, pausable bool) amount {
	keeps := store.Resources{MemoryBytes: job.Limits.MemoryMB.Bytes(), GPUs: job.GPUs}
	if pausable {
		keeps.MemoryBytes = min(keeps.MemoryBytes, max(int64(float64(keeps.MemoryBytes)/w.Overcommit), leastIdleBytes))
	}
	if job.HasDisk() {
		keeps.DiskBytes = job.Limits.DiskMB.Bytes()
	}
	return amountOf(0, keeps)
}

// keepIdleShare takes an open sandbox's share until release is called. The caller still has the capacity with which the sandbox opened.
func (w *Worker) keepIdleShare(id string, share amount) (release func()) {
	claimed, running := w.claimed.keep(id, share), w.running.keep(id, share)
	closed := w.workload.noteHeldSandbox(share)
	return func() {
		closed()
		w.running.release(running, false)
		w.claimed.release(claimed, false)
	}
}

// relievePressure pauses sandboxes whenever they use too much memory, until ctx ends.
func (w *Worker) relievePressure(ctx context.Context) {
	for sleep.For(ctx, w.tick) {
		used, idle := w.measureHeldSandboxes()
		for _, candidate := range idle {
			// Plain jobs are not overcommitted: each can count on all of its limit.
			if float64(used) <= pressureShare*float64(w.Resources.MemoryBytes-w.running.memoryOfJobs()) {
				break
			}
			candidate.sandbox.requestPause()
			used -= candidate.bytes - candidate.sandbox.session.MemoryInUse()
		}
	}
}

type idleSandbox struct {
	sandbox *heldSandbox
	since   time.Time
	bytes   int64
}

// measureHeldSandboxes returns the memory that the overcommitted sandboxes use, and those that could be paused, longest idle first.
func (w *Worker) measureHeldSandboxes() (used int64, idle []idleSandbox) {
	for _, h := range w.held.all() {
		h.mu.Lock()
		pausable, canPauseNow, since := h.pausable, h.canPauseNow(), h.lastUsed
		h.mu.Unlock()
		if !pausable {
			continue
		}
		bytes := h.session.MemoryInUse()
		used += bytes
		if canPauseNow && bytes > 0 {
			idle = append(idle, idleSandbox{h, since, bytes})
		}
	}
	slices.SortFunc(idle, func(a, b idleSandbox) int { return a.since.Compare(b.since) })
	return used, idle
}

// canPauseNow says whether the sandbox is idle, and has been for longer than the gap between two steps of a script. The caller holds mu.
func (h *heldSandbox) canPauseNow() bool {
	unused := h.borrowers == 0 && h.step == "" && !h.stepWaiting && time.Since(h.lastUsed) > h.worker.tick
	return unused && time.Now().After(h.keepUntil)
}

// requestPause returns when the sandbox has paused, or at once if it is busy.
func (h *heldSandbox) requestPause() {
	done := make(chan struct{})
	select {
	case h.pauseRequests <- done:
		select {
		case <-done:
		case <-h.ended:
		}
	default:
	}
}

// pause pauses the sandbox if it is still idle. An error ends the sandbox.
func (h *heldSandbox) pause(ctx context.Context) error {
	var idle bool
	h.update(func() {
		idle = !h.paused && h.canPauseNow()
		if idle {
			h.ready = make(chan struct{})
		}
	})
	if !idle {
		return nil
	}
	w := h.worker
	if err := h.session.Pause(ctx); err != nil {
		if ctx.Err() == nil {
			w.Log.Warn("cannot pause a held sandbox", "job", h.claim.JobID, "error", err)
		}
		h.update(func() { h.keepUntil = time.Now().Add(pauseRetryDelay) })
		h.admitBorrowers()
		return nil
	}
	h.paused = true
	if err := h.storeEvents(); err != nil {
		return err
	}
	return w.retrier.do(ctx, func(ctx context.Context) error { return w.Store.MarkSandboxPaused(ctx, h.claim.Lease) })
}

// resume brings a paused sandbox back. An error ends the sandbox.
func (h *heldSandbox) resume(ctx context.Context) error {
	if err := h.session.Resume(ctx); err != nil {
		return err
	}
	h.paused = false
	if err := h.storeEvents(); err != nil {
		return err
	}
	if err := h.markOpen(ctx); err != nil {
		return err
	}
	h.admitBorrowers()
	return nil
}
