package worker

import (
	"context"
	"errors"
	"time"

	"example.com/kiln/jobs"
	"example.com/kiln/store"
	"example.com/kiln/worker/runner"
)

// A draining worker hands its held sandboxes on: it puts a snapshot of each in the bucket, and the sandbox back in the queue.

var errHandedOver = errors.New("its worker handed it on")

// handOverDue returns a channel that receives when a draining worker should hand the sandbox on, or nil.
// Calls that are under way get a third of the drain to end.
func (h *heldSandbox) handOverDue(borrowed bool) <-chan time.Time {
	if h.drainBegan.IsZero() || h.staying {
		return nil
	}
	if borrowed {
		return time.After(time.Until(h.drainBegan.Add(h.worker.Drain / 3)))
	}
	return time.After(0)
}

// handOver returns the reason why the sandbox ends here, or nil if it has to stay until the drain is over.
func (h *heldSandbox) handOver(ctx context.Context) error {
	w := h.worker
	h.staying = true
	var url string
	err := w.retrier.do(ctx, func(ctx context.Context) (err error) {
		url, err = w.Store.BucketURL(ctx)
		return err
	})
	if err != nil || url == "" || w.Snapshots.Dir == "" {
		return err
	}
	if err := w.handovers.Acquire(ctx, 1); err != nil {
		return err
	}
	defer w.handovers.Release(1)
	if h.paused {
		if err := h.resume(ctx); err != nil {
			return err
		}
	}
	var borrowed bool
	h.update(func() {
		h.ready, borrowed = make(chan struct{}), h.borrowers > 0
		close(h.recalled)
	})
	if !borrowed && !h.used.Load() {
		return errStopping // It has nothing that opening it again would not give.
	}
	if err := h.saveAndRequeue(ctx); err != nil {
		w.Log.Warn("cannot hand a held sandbox on", "job", h.claim.JobID, "error", err)
		h.admitBorrowers()
		return nil
	}
	return errHandedOver
}

func (h *heldSandbox) saveAndRequeue(ctx context.Context) error {
	w, claim := h.worker, h.claim
	if err := h.storeEvents(); err != nil {
		return err
	}
	row := store.NewSnapshot{SnapshotRef: store.SnapshotRef{ID: store.NewID()}, Tenant: claim.TenantID, Backend: string(w.Backend)}
	commit := func(uploadErr error) error {
		if uploadErr != nil {
			return uploadErr
		}
		return w.retrier.do(ctx, func(ctx context.Context) error { return w.Store.HandOver(ctx, w.id, claim.Lease, row) })
	}
	task := &runner.SnapshotTask{ID: row.ID, Processes: true, OnlyForHeld: true, Store: func(ctx context.Context, write runner.SnapshotWriter) (int64, error) {
		return 0, w.snapshots.save(ctx, claim.Tenant, &row, write, func(int64) error { return nil }, commit)
	}}
	run, err := h.session.Step(ctx, runner.Task{Job: jobs.Job{Limits: h.job.Limits}, Tenant: claim.Tenant, TakeSnapshot: task})
	if err == nil && run.Outcome.Status != jobs.StatusOK {
		err = errors.New(run.Outcome.Message)
	}
	return err
}

// resumeHandover changes the job of a held sandbox that was handed on, to start from its snapshot. That has its files already.
func resumeHandover(claim *store.Claim, job *jobs.Job) {
	if id := claim.Need.Snapshot.ID; id != job.Snapshot {
		job.Snapshot, job.Setup, job.Files, job.Archive, job.Overlay, job.Remove = id, nil, nil, nil, nil, nil
	}
}
