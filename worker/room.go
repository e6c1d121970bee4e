package worker

import (
	"context"
	"math"
	"slices"
	"sync"
	"time"

	"example.com/kiln/store"
)

// space is an amount of a worker. It is in whole numbers, so that what is given back is exactly what was taken.
type space struct{ slots, milliCPUs, memoryBytes, gpus int64 }

// wholeWorker fits only in an empty room, and leaves no space in it.
var wholeWorker = space{slots: math.MaxInt32}

func spaceOf(slots int, r store.Resources) space {
	return space{int64(slots), int64(math.Round(r.CPUs * 1000)), r.MemoryBytes, int64(r.GPUs)}
}

func (s space) plus(times int64, other space) space {
	return space{s.slots + times*other.slots, s.milliCPUs + times*other.milliCPUs, s.memoryBytes + times*other.memoryBytes, s.gpus + times*other.gpus}
}

func (s space) within(limit space) bool {
	return s.slots <= limit.slots && s.milliCPUs <= limit.milliCPUs && s.memoryBytes <= limit.memoryBytes && s.gpus <= limit.gpus
}

// smallestJob is less than any job needs.
var smallestJob = space{slots: 1, milliCPUs: 1, memoryBytes: 1}

func (s space) capacity() store.Capacity {
	return store.Capacity{Slots: int(s.slots), Resources: store.Resources{CPUs: float64(s.milliCPUs) / 1000, MemoryBytes: s.memoryBytes, GPUs: int(s.gpus)}}
}

// briskRate is the jobs a second, for each slot, from which a claim's round trip is worth hiding.
const briskRate = 4

// room admits jobs while they fit, first come first served, so that a large job is not starved by small ones.
// A job that waits may let later ones pass for a time: see giveWay.
type room struct {
	size space

	mu   sync.Mutex
	used space
	// inside holds the admitted places and waiting the others, both oldest first.
	inside, waiting []*place
	// exits holds the times of the last exits, oldest at next. While they are all
	// within a second, the room is twice its size. It is nil for a room that never is.
	exits []time.Time
	next  int
}

// place is one job's turn in a room.
type place struct {
	job  string
	need space
	// admitted is closed at admittedAt, when the job has its space.
	admitted   chan struct{}
	admittedAt time.Time
	// blockers is not empty while later jobs may pass this one. unblocked rings when one of them leaves.
	blockers  []*place
	unblocked chan struct{}
}

// await says whether the place was admitted before ctx ended.
func (p *place) await(ctx context.Context) bool {
	select {
	case <-p.admitted:
		return true
	case <-ctx.Done():
		return false
	}
}

func newRoom(slots int, resources store.Resources, elastic bool) *room {
	r := &room{size: spaceOf(slots, resources)}
	if elastic {
		r.exits = make([]time.Time, briskRate*max(slots, 1))
	}
	return r
}

// join puts a job at the end of the line. The caller must leave, whether it is admitted or not.
func (r *room) join(job string, need space) *place {
	p := &place{job: job, need: need, admitted: make(chan struct{})}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.waiting = append(r.waiting, p)
	r.admit()
	return p
}

// leave gives a place up. ran says whether a job used it.
func (r *room) leave(p *place, ran bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if ran && r.exits != nil {
		r.exits[r.next], r.next = time.Now(), (r.next+1)%len(r.exits)
	}
	if !p.admittedAt.IsZero() {
		r.used = r.used.plus(-1, p.need)
	}
	same := func(other *place) bool { return other == p }
	r.inside, r.waiting = slices.DeleteFunc(r.inside, same), slices.DeleteFunc(r.waiting, same)
	for _, waiter := range r.waiting {
		if !slices.Contains(waiter.blockers, p) {
			continue
		}
		waiter.blockers = slices.DeleteFunc(waiter.blockers, same)
		if r.fits(waiter.need, taken(waiter.blockers)) {
			waiter.blockers = nil
		}
		ring(waiter.unblocked)
	}
	r.admit()
}

// awaitVacancy waits until the smallest job would fit, and says whether ctx still lasts.
func (r *room) awaitVacancy(ctx context.Context) bool {
	p := r.join("", smallestJob)
	p.await(ctx)
	r.leave(p, false)
	return ctx.Err() == nil
}

// giveWay makes the jobs that are now inside the blockers of a place that waits, unless they leave no space for any job.
// Later jobs pass it until so many blockers have left that it would fit beside the rest.
func (r *room) giveWay(p *place) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if p.admittedAt.IsZero() && r.fits(smallestJob, r.used) {
		p.blockers, p.unblocked = slices.Clone(r.inside), make(chan struct{}, 1)
		r.admit()
	}
}

// blockersOf returns the jobs that a place gives way for, if any, and the space that they leave.
func (r *room) blockersOf(p *place) (ids []string, free space) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, blocker := range p.blockers {
		ids = append(ids, blocker.job)
	}
	return ids, r.size.plus(-1, taken(p.blockers))
}

func taken(places []*place) (sum space) {
	for _, p := range places {
		sum = sum.plus(1, p.need)
	}
	return sum
}

func (r *room) fits(need, beside space) bool {
	return beside.slots == 0 || beside.plus(1, need).within(r.size)
}

// fitsAhead says whether a job may be admitted beyond the room's size, in the hope that others are about to leave.
// There is no such hope of those that have been inside for a second.
func (r *room) fitsAhead(need space) bool {
	if r.exits == nil || time.Since(r.exits[r.next]) >= time.Second || !r.used.plus(1, need).within(r.size.plus(1, r.size)) {
		return false
	}
	secondAgo := time.Now().Add(-time.Second)
	old, _ := slices.BinarySearchFunc(r.inside, secondAgo, func(p *place, t time.Time) int { return p.admittedAt.Compare(t) })
	return r.fits(need, taken(r.inside[:old]))
}

func (r *room) admit() {
	for i := 0; i < len(r.waiting); {
		p := r.waiting[i]
		switch {
		case len(p.blockers) > 0:
			i++
		case r.fits(p.need, r.used) || r.fitsAhead(p.need):
			r.used, r.inside, r.waiting = r.used.plus(1, p.need), append(r.inside, p), slices.Delete(r.waiting, i, i+1)
			p.admittedAt = time.Now()
			close(p.admitted)
		default:
			return
		}
	}
}
