package worker

import (
	"context"
	"slices"
	"sync"
	"time"

	"example.com/kiln/internal/sleep"
	"example.com/kiln/store"
)

// claimAheadRate is the jobs a second, for each slot, from which a worker claims jobs
// ahead of its free slots. Below it, a claim's round trip is too small a cost to hide.
const claimAheadRate = 4

// capacity shares a worker's slots, cores, memory, GPUs and disk among jobs. It grants requests in
// the order of their arrival, so that small jobs cannot starve a large one. allowBackfill makes an exception.
type capacity struct {
	size amount

	mu sync.Mutex
	// kept is the part of used that open held sandboxes keep between their steps.
	used, kept amount
	// granted and waiting are both oldest first.
	granted, waiting []*allocation
	// finishes is a circular buffer of the times at which the last jobs finished, with the oldest at next.
	// It is nil unless the capacity is elastic.
	finishes []time.Time
	next     int
}

// allocation is one job's request for capacity, and its share once that is granted.
type allocation struct {
	job  string
	need amount
	// forStep says that it is for a step of a held sandbox, and kept that it is an open sandbox's own share.
	forStep, kept bool
	// granted is closed at grantedAt.
	granted   chan struct{}
	grantedAt time.Time
	// blockers are the running jobs that this one waits for. While there are any, later requests may pass it.
	blockers []*allocation
	// unblocked is woken when a blocker is released.
	unblocked chan struct{}
}

// await reports whether the allocation was granted before ctx ended.
func (a *allocation) await(ctx context.Context) bool {
	select {
	case <-a.granted:
		return true
	case <-ctx.Done():
		return false
	}
}

func newCapacity(slots int, resources store.Resources) *capacity {
	return &capacity{size: amountOf(slots, resources)}
}

// newElasticCapacity returns a capacity that grants up to twice its size while jobs finish at claimAheadRate or faster.
func newElasticCapacity(slots int, resources store.Resources) *capacity {
	c := newCapacity(slots, resources)
	c.finishes = make([]time.Time, claimAheadRate*max(slots, 1))
	return c
}

// request queues a job for capacity. The caller must release the allocation, whether it is granted or not.
func (c *capacity) request(job string, need amount) *allocation {
	return c.enqueue(&allocation{job: job, need: need, granted: make(chan struct{})})
}

// requestStep is request for a step of an open held sandbox.
func (c *capacity) requestStep(sandbox string, need amount) *allocation {
	return c.enqueue(&allocation{job: sandbox, need: need, forStep: true, granted: make(chan struct{})})
}

func (c *capacity) enqueue(a *allocation) *allocation {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.waiting = append(c.waiting, a)
	c.grant()
	return a
}

// keep takes an open held sandbox's share at once. It must be no more than another allocation that the caller releases next.
func (c *capacity) keep(sandbox string, share amount) *allocation {
	c.mu.Lock()
	defer c.mu.Unlock()
	a := &allocation{job: sandbox, need: share, kept: true, grantedAt: time.Now()}
	c.granted = append(c.granted, a)
	c.used, c.kept = c.used.plus(share), c.kept.plus(share)
	return a
}

// hasJobsAtHand says whether enough jobs wait to fill half the slots. Each commit of results
// leads to a release and a claim, and until then these jobs keep the worker busy.
func (c *capacity) hasJobsAtHand() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	var count int64
	for _, a := range c.waiting {
		if !a.forStep {
			count++
		}
	}
	return 2*count >= c.size.slots
}

// memoryOfJobs returns the memory that is granted to all but open held sandboxes.
func (c *capacity) memoryOfJobs() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.used.memoryBytes - c.kept.memoryBytes
}

// release gives an allocation back. ran says whether a job used it.
func (c *capacity) release(a *allocation, ran bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if ran && c.finishes != nil {
		c.finishes[c.next] = time.Now()
		c.next = (c.next + 1) % len(c.finishes)
	}
	if !a.grantedAt.IsZero() {
		c.used = c.used.minus(a.need)
	}
	if a.kept {
		c.kept = c.kept.minus(a.need)
	}
	same := func(other *allocation) bool { return other == a }
	c.granted = slices.DeleteFunc(c.granted, same)
	c.waiting = slices.DeleteFunc(c.waiting, same)
	for _, waiter := range c.waiting {
		if !slices.Contains(waiter.blockers, a) {
			continue
		}
		waiter.blockers = slices.DeleteFunc(waiter.blockers, same)
		if c.fits(waiter.need, totalNeed(waiter.blockers)) {
			waiter.blockers = nil
		}
		sleep.Wake(waiter.unblocked)
	}
	c.grant()
}

// awaitVacancy waits until the smallest job would fit, or ctx ends.
func (c *capacity) awaitVacancy(ctx context.Context) {
	probe := c.request("", smallestJob)
	probe.await(ctx)
	c.release(probe, false)
}

// allowBackfill lets later requests pass a waiting allocation. The jobs that run now become its blockers,
// and passing ends once it would fit beside those of them that remain. On a full worker it does nothing.
func (c *capacity) allowBackfill(a *allocation) {
	c.mu.Lock()
	defer c.mu.Unlock()
	// A step that fits waits only for its turn.
	if a.forStep && c.fits(a.need, c.used) {
		return
	}
	if a.grantedAt.IsZero() && c.fits(smallestJob, c.used) {
		a.blockers = slices.Clone(c.granted)
		a.unblocked = make(chan struct{}, 1)
		c.grant()
	}
}

// blocked says whether later requests may pass an allocation.
func (c *capacity) blocked(a *allocation) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(a.blockers) > 0
}

// blockersOf returns the ids of an allocation's blockers, if any, and the capacity that they leave free.
func (c *capacity) blockersOf(a *allocation) (ids []string, free amount) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, blocker := range a.blockers {
		ids = append(ids, blocker.job)
	}
	return ids, c.size.minus(totalNeed(a.blockers))
}

func totalNeed(allocations []*allocation) (sum amount) {
	for _, a := range allocations {
		sum = sum.plus(a.need)
	}
	return sum
}

func (c *capacity) fits(need, beside amount) bool {
	return beside == amount{} || beside.plus(need).within(c.size)
}

// fitsAhead reports whether an elastic capacity may grant need beyond its size, because other jobs are about to finish.
// It does not expect that of a job that was granted more than a second ago.
func (c *capacity) fitsAhead(need amount) bool {
	secondAgo := time.Now().Add(-time.Second)
	fast := c.finishes != nil && c.finishes[c.next].After(secondAgo)
	if !fast || !c.used.plus(need).within(c.size.plus(c.size)) {
		return false
	}
	slow, _ := slices.BinarySearchFunc(c.granted, secondAgo, func(a *allocation, t time.Time) int { return a.grantedAt.Compare(t) })
	return c.fits(need, totalNeed(c.granted[:slow]))
}

// grant serves the waiting allocations in order, up to the first that neither fits nor lets others pass.
// Steps pass a job that must wait for a held sandbox to close, since the sandbox may need them to get that far.
func (c *capacity) grant() {
	onlySteps := false
	for i := 0; i < len(c.waiting); {
		a := c.waiting[i]
		switch {
		case len(a.blockers) > 0 || onlySteps && !a.forStep:
			i++
		case c.fits(a.need, c.used) || c.fitsAhead(a.need):
			c.waiting = slices.Delete(c.waiting, i, i+1)
			c.granted = append(c.granted, a)
			c.used = c.used.plus(a.need)
			a.grantedAt = time.Now()
			close(a.granted)
		case !c.fits(a.need, c.kept):
			onlySteps = true
			i++
		default:
			return
		}
	}
}
