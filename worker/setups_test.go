package worker_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"

	"example.com/kiln/jobs"
	"example.com/kiln/worker/runner"
)

func TestJobsThatAwaitASetupHoldNoSlot(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	var begun atomic.Bool
	var givenBack atomic.Int64
	cached := make(chan struct{})
	r.startWorker(func(ctx context.Context, task runner.Task) (runner.Run, error) {
		select {
		case <-cached:
			return echo(ctx, task)
		default:
		}
		switch {
		case task.Job.Name != "sharing":
		case begun.Swap(true):
			givenBack.Add(1)
			return runner.Run{}, &runner.SetupPendingError{ID: "slow"}
		default:
			defer task.SetupBegan("slow")()
			receive(t, cached)
		}
		return echo(ctx, task)
	}, slots(2), quickLease)

	r.submit(named("sharing"))
	eventually(t, "the set-up was listed", func() bool { return len(must(r.Store.Workers(t.Context()))[0].Setups) > 0 })
	const waiters = 30
	single, batch := r.submit(named("sharing")), r.submitBatch(r.Caller, named("sharing"), waiters-1)
	eventually(t, "the waiters were given back", func() bool { return givenBack.Load() >= waiters })
	// This one was admitted to a waiter's lane.
	r.result(r.submit(named("other")))
	eventually(t, "the batch said why it waits", func() bool {
		return strings.Contains(must(r.Store.Batch(t.Context(), r.Caller.Tenant.ID, batch)).Waiting, "the same set-up")
	})
	r.awaitReason(single, "the same set-up")
	// The dispatcher releases waiters again until it has read of the set-up, which may take a tick.
	eventually(t, "a batch ran while no waiter was claimed", func() bool {
		before := givenBack.Load()
		r.batch(r.Caller, r.submitBatch(r.Caller, named("other"), 50))
		return givenBack.Load() == before
	})

	close(cached)
	if result := r.result(single); result.Status != jobs.StatusOK || result.Attempts != 1 {
		t.Errorf("a waiter came to %+v", result)
	}
	r.batch(r.Caller, batch)
}
