package worker

import (
	"context"
	"sync"
	"time"

	"example.com/kiln/store"
)

// drainGrowth multiplies the time for which a worker drains, each time that backfilling has delayed the same job.
const drainGrowth = 5

// awaitCapacity waits until a job's allocation is granted, or the job can no longer be claimed.
// It returns the request with which to claim the job.
//
// The worker first drains: for one tick it starts nothing else. If the job still does not fit, the worker reserves
// capacity for it, and backfills with smaller jobs until the running jobs that were in its way have finished. Then it
// drains again, for longer each time. No job runs for ever, so some drain outlasts all the jobs that were backfilled.
func (c *consumer) awaitCapacity(ctx context.Context, share *allocation, request store.ClaimRequest) (_ store.ClaimRequest, granted bool) {
	reserved := false
	for ticks := 1; ; {
		for range ticks {
			if c.awaitTick(ctx, share.granted) {
				return request, true
			}
			if !c.claimable(ctx, request) {
				return request, false
			}
		}
		c.capacity.allowBackfill(share)
		if blockers, _ := c.capacity.blockersOf(share); len(blockers) == 0 {
			continue
		}
		if !reserved {
			reserved = true
			// The dispatcher may now move the job to another route, and this worker must still be able to claim it.
			request.Route = ""
			defer c.workload.endReservation(share.job)
		}
		claimable := c.backfill(ctx, share, request)
		if !claimable {
			return request, false
		}
		ticks *= drainGrowth
	}
}

// awaitTick reports whether an event came before a tick had passed or ctx had ended.
func (c *consumer) awaitTick(ctx context.Context, event <-chan struct{}) bool {
	select {
	case <-event:
		return true
	case <-ctx.Done():
	case <-time.After(c.tick):
	}
	return false
}

// claimable reports whether a job is still worth waiting for. It assumes so while Postgres does not answer.
func (c *consumer) claimable(ctx context.Context, request store.ClaimRequest) bool {
	call, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	claimable, err := c.store.Claimable(call, request)
	return ctx.Err() == nil && (claimable || err != nil)
}

// backfill runs jobs that fit beside the allocation's blockers, until those are no longer in its way.
// It reports whether the allocation's job can still be claimed.
func (c *consumer) backfill(ctx context.Context, share *allocation, request store.ClaimRequest) (claimable bool) {
	var reservation store.Reservation
	for {
		blockers, free := c.capacity.blockersOf(share)
		if len(blockers) == 0 {
			reservation.Backfilling = false
			c.workload.reserve(share.job, reservation)
			return true
		}
		reservation = store.Reservation{Blockers: blockers, Free: free.capacity(), Backfilling: true}
		c.workload.reserve(share.job, reservation)

		stop := c.consumeBackfill(ctx, c.heartbeat.route(&reservation))
		claimable = c.awaitBlocker(ctx, share, request)
		stop()
		if !claimable {
			return false
		}
	}
}

// awaitBlocker waits until one of the allocation's blockers finishes. It returns false if the job stops being claimable first.
func (c *consumer) awaitBlocker(ctx context.Context, share *allocation, request store.ClaimRequest) (claimable bool) {
	for !c.awaitTick(ctx, share.unblocked) {
		if !c.claimable(ctx, request) {
			return false
		}
	}
	return true
}

// consumeBackfill takes tickets from a route until stop is called. If one of their jobs does
// not fit either, it gets a reservation of its own, within what the first one leaves free.
func (c *consumer) consumeBackfill(ctx context.Context, route string) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var consuming sync.WaitGroup
	consuming.Go(func() {
		if err := c.consume(ctx, route); err != nil {
			c.log.Error("cannot take jobs to backfill with", "error", err)
		}
	})
	return func() {
		cancel()
		consuming.Wait()
	}
}
