package worker

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"example.com/kiln/internal/sleep"
	"example.com/kiln/jobs"
	"example.com/kiln/store"
	"example.com/kiln/worker/runner"
)

// heldSandbox is a held sandbox on this worker. Only the goroutine of its attempt calls
// the session. Other goroutines change the fields below mu, and then wake that one.
type heldSandbox struct {
	worker  *Worker
	life    phases
	claim   *store.Claim
	job     *jobs.Job
	session Session
	wake    chan struct{}
	// pauseRequests receives a channel to close once the sandbox has paused, or has declined to.
	pauseRequests chan chan struct{}
	// end interrupts the attempt, and ended is closed once the session is.
	end   context.CancelCauseFunc
	ended chan struct{}
	// used says that Postgres knows the sandbox to have state.
	used atomic.Bool
	// These belong to the attempt's goroutine. drainBegan is zero until the worker drains, and
	// staying says that the sandbox could not be handed on.
	paused, staying bool
	drainBegan      time.Time

	mu sync.Mutex
	// ready is closed while access is valid.
	ready chan struct{}
	// recalled is closed once what the present borrowers do would be lost.
	recalled  chan struct{}
	access    runner.Access
	borrowers int
	// lastUsed is when the sandbox opened, or when its last step or borrower finished.
	lastUsed time.Time
	// lastBorrowed is when its last borrower finished.
	lastBorrowed time.Time
	// stepWaiting says that Postgres may have a step for it.
	stepWaiting bool
	// step is the id of the running step, or empty, and interrupt stops that step. cancelledStep may name a step before it begins here.
	step, cancelledStep string
	interrupt           func()
	// pausable says that the sandbox is open, and was placed with less than its memory limit.
	pausable bool
	// keepUntil is the earliest time at which to pause it again, after that has failed.
	keepUntil time.Time
}

func newHeldSandbox(w *Worker, life phases, claim *store.Claim, job *jobs.Job, session Session, end context.CancelCauseFunc) *heldSandbox {
	return &heldSandbox{
		worker: w, life: life, claim: claim, job: job, session: session, end: end,
		wake: make(chan struct{}, 1), pauseRequests: make(chan chan struct{}), ended: make(chan struct{}), ready: make(chan struct{}),
	}
}

// update changes the fields below mu, and has the attempt's goroutine look at them.
func (h *heldSandbox) update(change func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	change()
	sleep.Wake(h.wake)
}

// demand is what is asked of a held sandbox at one moment.
type demand struct {
	step, borrowed bool
	lastUsed       time.Time
}

func (h *heldSandbox) demand() demand {
	h.mu.Lock()
	defer h.mu.Unlock()
	return demand{step: h.stepWaiting, borrowed: h.borrowers > 0, lastUsed: h.lastUsed}
}

func (h *heldSandbox) noteOpen(pausable bool) {
	h.update(func() { h.pausable, h.lastUsed = pausable, time.Now() })
	h.admitBorrowers()
}

// admitBorrowers lets borrowers into a sandbox that has just opened or resumed.
func (h *heldSandbox) admitBorrowers() {
	h.update(func() {
		h.access, h.recalled = h.session.Access(), make(chan struct{})
		close(h.ready)
	})
}

func (h *heldSandbox) addBorrower() (ready <-chan struct{}) {
	h.update(func() {
		h.borrowers++
		ready = h.ready
	})
	return ready
}

func (h *heldSandbox) removeBorrower() {
	h.update(func() {
		h.borrowers--
		h.lastUsed, h.lastBorrowed = time.Now(), time.Now()
	})
}

func (h *heldSandbox) setStepWaiting(waiting bool) { h.update(func() { h.stepWaiting = waiting }) }

// beginStep returns a channel that is closed if the step is cancelled.
func (h *heldSandbox) beginStep(id string) <-chan struct{} {
	interrupted := make(chan struct{})
	h.update(func() {
		h.step, h.interrupt = id, sync.OnceFunc(func() { close(interrupted) })
		if h.cancelledStep == id {
			h.interrupt()
		}
	})
	return interrupted
}

func (h *heldSandbox) endStep() { h.update(func() { h.step, h.lastUsed = "", time.Now() }) }

// heed acts on what Postgres says of the sandbox.
func (h *heldSandbox) heed(notice store.SandboxNotice) {
	if notice.Left <= 0 {
		h.end(runner.Expired())
	}
	h.update(func() {
		h.stepWaiting = h.stepWaiting || notice.StepWaiting
		h.cancelledStep = notice.CancelledStep
		if h.step != "" && h.step == h.cancelledStep {
			h.interrupt()
		}
	})
}

// storeEvents stores the session's events that belong to no step. Closing the sandbox meanwhile does not lose them.
func (h *heldSandbox) storeEvents() error { return h.audit(h.life.recording, h.session.Events()) }

// audit stores events that belong to no step.
func (h *heldSandbox) audit(ctx context.Context, events []jobs.AuditEvent) error {
	if len(events) == 0 {
		return nil
	}
	w := h.worker
	return w.retrier.do(ctx, func(ctx context.Context) error { return w.Store.RecordSandboxEvents(ctx, w.id, h.claim.Lease, events) })
}
