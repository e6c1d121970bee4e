package worker

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"example.com/kiln/internal/sleep"
)

// A held sandbox that is in use between its steps, as when someone follows a live process, must neither starve on a
// busy worker nor slow the jobs there. While it needs little, it has the usual priority and no slot, and so answers
// at once. When it works, it goes to the background and takes a slot, which keeps jobs off the CPUs that it then uses.

const (
	cpuInterval = 100 * time.Millisecond
	// slotlessCores is what the sandboxes with the usual priority may use together, before those that work must take slots.
	slotlessCores = 0.25
	// A sandbox works while it uses workingCores. It has stopped when it has a slot, and uses less for restingIntervals in a row.
	workingCores, restingIntervals = 0.05, 2
	// slotTurn is how long it keeps a slot before it lets others go first.
	slotTurn = time.Second
	// useLasts is how long a sandbox counts as in use after a call, so that polling one that works does not raise it again.
	useLasts = 2 * time.Second
)

// liveCPU shares the CPUs with the sandboxes that are in use.
type liveCPU struct {
	slots *stepSlots
	wake  chan struct{}

	// mu is never held during a call to a session, which may be slow.
	mu    sync.Mutex
	users map[*heldSandbox]*cpuUser
}

// cpuUser is a sandbox that is in use. It is either raised, or takes turns at a slot. Once it is listed, only run changes it.
type cpuUser struct {
	sandbox *heldSandbox
	// counter is its CPU time at the last look, and cores what it used in the interval before that.
	counter time.Duration
	cores   float64
	resting int
	// lower is nil unless it is raised, and turns unless it takes turns.
	lower func()
	turns *slotTurns
}

type slotTurns struct {
	end     context.CancelFunc
	hasSlot atomic.Bool
}

func newLiveCPU(slots *stepSlots) *liveCPU {
	return &liveCPU{slots: slots, wake: make(chan struct{}, 1), users: map[*heldSandbox]*cpuUser{}}
}

// noteUse is called when an open sandbox has been borrowed.
func (c *liveCPU) noteUse(h *heldSandbox) {
	c.mu.Lock()
	known := c.users[h] != nil
	c.mu.Unlock()
	if known {
		return
	}
	user := &cpuUser{sandbox: h, counter: h.session.CPUTime(), lower: h.session.RaisePriority()}
	c.mu.Lock()
	if known = c.users[h] != nil; !known {
		c.users[h] = user
	}
	c.mu.Unlock()
	if known {
		user.stop()
	}
	sleep.Wake(c.wake)
}

// run looks at the sandboxes at every interval while any is in use, until ctx ends.
func (c *liveCPU) run(ctx context.Context) {
	for sleep.UntilWoken(ctx, c.wake, time.Hour) {
		for inUse := true; inUse && sleep.For(ctx, cpuInterval); {
			inUse = c.share(ctx)
		}
	}
}

// share gives each sandbox what its last interval calls for, and says whether any is still in use.
func (c *liveCPU) share(ctx context.Context) bool {
	users, unused := c.sortOut()
	for _, user := range unused {
		user.stop()
	}
	for _, user := range users {
		user.measure()
	}
	slices.SortFunc(users, func(a, b *cpuUser) int { return cmp.Compare(a.cores, b.cores) })
	slotless := 0.0
	for _, user := range users {
		switch {
		case user.lower != nil:
			if slotless += user.cores; slotless > slotlessCores && user.cores >= workingCores {
				user.stop()
				user.turns = c.takeTurns(ctx, user.sandbox)
			}
		case user.resting >= restingIntervals:
			user.stop()
			user.lower = user.sandbox.session.RaisePriority()
		}
	}
	return len(users) > 0
}

// sortOut returns the sandboxes that are in use, and forgets the others.
func (c *liveCPU) sortOut() (users, unused []*cpuUser) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for h, user := range c.users {
		if h.inUse() {
			users = append(users, user)
		} else {
			unused = append(unused, user)
			delete(c.users, h)
		}
	}
	return users, unused
}

func (h *heldSandbox) inUse() bool {
	select {
	case <-h.ended:
		return false
	default:
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.borrowers > 0 || time.Since(h.lastBorrowed) < useLasts
}

func (u *cpuUser) measure() {
	h := u.sandbox
	h.mu.Lock()
	stepping := h.step != ""
	h.mu.Unlock()
	counter := h.session.CPUTime()
	u.cores, u.counter = max(counter-u.counter, 0).Seconds()/cpuInterval.Seconds(), counter
	switch {
	case stepping:
		u.cores, u.resting = 0, restingIntervals // The step has a slot for the whole sandbox.
	case u.cores >= workingCores:
		u.resting = 0
	case u.turns != nil && u.turns.hasSlot.Load():
		u.resting++
	}
}

func (u *cpuUser) stop() {
	if u.lower != nil {
		u.lower()
	}
	if u.turns != nil {
		u.turns.end()
	}
	u.lower, u.turns, u.resting = nil, nil, 0
}

// takeTurns has the sandbox take a slot again and again, until that is ended.
func (c *liveCPU) takeTurns(ctx context.Context, h *heldSandbox) *slotTurns {
	ctx, end := context.WithCancel(ctx)
	turns := &slotTurns{end: end}
	go func() {
		for ctx.Err() == nil {
			release, ok := c.slots.acquire(ctx, h.claim, stepNeed(h.job))
			if !ok {
				return
			}
			turns.hasSlot.Store(true)
			sleep.For(ctx, slotTurn)
			turns.hasSlot.Store(false)
			release()
		}
	}()
	return turns
}
