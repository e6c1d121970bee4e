package worker

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"example.com/kiln/jobs"
	"example.com/kiln/store"
)

// stepSlots gives each step of a held sandbox a slot and its CPUs, from the same capacity that plain jobs use.
//
// The worker has one ticket's job waiting for capacity at a time. It lets one step wait beside that, so neither
// can starve the other. One step of each tenant waits to be that one, so tenants take turns too.
type stepSlots struct {
	claimed, running *capacity
	tick             time.Duration
	// front is taken by the step that waits for capacity. Semaphores serve their waiters in order.
	front *semaphore.Weighted
	// tenants has a semaphore like front for each tenant's id.
	tenants sync.Map
}

// request returns a channel that delivers, once, the function that releases the slot. If ctx ends
// before that was received, the request is withdrawn.
func (s *stepSlots) request(ctx context.Context, claim *store.Claim, job *jobs.Job) <-chan func() {
	granted := make(chan func())
	go func() {
		release, ok := s.acquire(ctx, claim, stepNeed(job))
		if !ok {
			return
		}
		select {
		case granted <- release:
		case <-ctx.Done():
			release()
		}
	}()
	return granted
}

func stepNeed(job *jobs.Job) amount {
	return amountOf(1, store.Resources{CPUs: float64(job.Limits.CPUs)})
}

func (s *stepSlots) acquire(ctx context.Context, claim *store.Claim, need amount) (release func(), ok bool) {
	leaveFront, ok := s.reachFront(ctx, claim.TenantID)
	if !ok {
		return nil, false
	}
	share := s.claimed.requestStep(claim.JobID, need)
	ok = s.await(ctx, share, leaveFront)
	leaveFront()
	if !ok {
		s.claimed.release(share, false)
		return nil, false
	}
	// The share may have been granted ahead, in which case a short job is about to free this slot.
	slot := s.running.requestStep(claim.JobID, need)
	release = func() {
		s.running.release(slot, false)
		s.claimed.release(share, false)
	}
	if !slot.await(ctx) {
		release()
		return nil, false
	}
	return release, true
}

// reachFront waits until the step is the next to ask for capacity. leave can be repeated.
func (s *stepSlots) reachFront(ctx context.Context, tenant int32) (leave func(), ok bool) {
	entry, _ := s.tenants.LoadOrStore(tenant, semaphore.NewWeighted(1))
	own := entry.(*semaphore.Weighted)
	if err := own.Acquire(ctx, 1); err != nil {
		return nil, false
	}
	if err := s.front.Acquire(ctx, 1); err != nil {
		own.Release(1)
		return nil, false
	}
	return sync.OnceFunc(func() {
		s.front.Release(1)
		own.Release(1)
	}), true
}

// await reports whether the share was granted before ctx ended. A step that needs more CPUs than the running
// jobs leave lets smaller ones pass, with the same drains as consumer.awaitCapacity gives a large job.
func (s *stepSlots) await(ctx context.Context, share *allocation, leaveFront func()) bool {
	for drain := s.tick; ; {
		select {
		case <-share.granted:
			return true
		case <-ctx.Done():
			return false
		case <-time.After(drain):
		}
		s.claimed.allowBackfill(share)
		if !s.claimed.blocked(share) {
			continue
		}
		leaveFront()
		for s.claimed.blocked(share) {
			select {
			case <-share.unblocked:
			case <-ctx.Done():
				return false
			}
		}
		drain *= drainGrowth
	}
}
