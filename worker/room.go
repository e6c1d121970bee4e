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

// briskRate is the jobs a second, for each slot, from which a claim's round trip is worth hiding.
const briskRate = 4

// room lets jobs in while they fit, first come first served, so that a large job is not starved by small ones.
type room struct {
	size space

	mu      sync.Mutex
	used    space
	waiting []*waiter
	// exits holds the times of the last exits, oldest at next. While they are all
	// within a second, the room is twice its size. It is nil for a room that never is.
	exits []time.Time
	next  int
}

type waiter struct {
	need     space
	admitted chan struct{}
}

func newRoom(slots int, resources store.Resources, elastic bool) *room {
	r := &room{size: spaceOf(slots, resources)}
	if elastic {
		r.exits = make([]time.Time, briskRate*max(slots, 1))
	}
	return r
}

// enter takes need, and says whether it could before ctx ended.
func (r *room) enter(ctx context.Context, need space) bool {
	me := &waiter{need: need, admitted: make(chan struct{})}
	r.mu.Lock()
	r.waiting = append(r.waiting, me)
	r.admit()
	r.mu.Unlock()
	select {
	case <-me.admitted:
		return true
	case <-ctx.Done():
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	i := slices.Index(r.waiting, me)
	if i >= 0 {
		r.waiting = slices.Delete(r.waiting, i, i+1)
		r.admit()
	}
	return i < 0
}

// leave gives need back. ran says whether a job used it.
func (r *room) leave(need space, ran bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if ran && r.exits != nil {
		r.exits[r.next], r.next = time.Now(), (r.next+1)%len(r.exits)
	}
	r.used = r.used.plus(-1, need)
	r.admit()
}

// awaitVacancy waits until the smallest job would fit, and says whether ctx still lasts.
func (r *room) awaitVacancy(ctx context.Context) bool {
	smallest := space{slots: 1, milliCPUs: 1, memoryBytes: 1}
	if r.enter(ctx, smallest) {
		r.leave(smallest, false)
	}
	return ctx.Err() == nil
}

func (r *room) admit() {
	size := r.size
	if r.exits != nil && time.Since(r.exits[r.next]) < time.Second {
		size = size.plus(1, size)
	}
	for len(r.waiting) > 0 {
		first := r.waiting[0]
		if r.used.slots > 0 && !r.used.plus(1, first.need).within(size) {
			return
		}
		r.used, r.waiting = r.used.plus(1, first.need), r.waiting[1:]
		close(first.admitted)
	}
}
