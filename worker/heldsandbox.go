package worker

import (
	"context"
	"sync"
	"sync/atomic"

	"example.com/kiln/internal/sleep"
	"example.com/kiln/jobs"
	"example.com/kiln/store"
	"example.com/kiln/worker/runner"
)

// heldSandbox is a held sandbox on this worker. Only the goroutine of its attempt calls
// the session. Other goroutines change the fields below mu, and then wake that one.
type heldSandbox struct {
	worker  *Worker
	claim   *store.Claim
	session Session
	wake    chan struct{}
	// ended is closed once the session is.
	ended chan struct{}
	// used says that Postgres knows the sandbox to have state.
	used atomic.Bool

	mu sync.Mutex
	// ready is closed while access is valid.
	ready     chan struct{}
	access    runner.Access
	borrowers int
}

func newHeldSandbox(w *Worker, claim *store.Claim, session Session) *heldSandbox {
	return &heldSandbox{worker: w, claim: claim, session: session, wake: make(chan struct{}, 1), ended: make(chan struct{}), ready: make(chan struct{})}
}

// admitBorrowers lets borrowers into a sandbox that has just opened or resumed.
func (h *heldSandbox) admitBorrowers() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.access = h.session.Access()
	close(h.ready)
}

func (h *heldSandbox) addBorrower() (ready <-chan struct{}) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.borrowers++
	return h.ready
}

func (h *heldSandbox) removeBorrower() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.borrowers--
	sleep.Wake(h.wake)
}

// audit stores events that belong to no step.
func (h *heldSandbox) audit(ctx context.Context, events []jobs.AuditEvent) error {
	if len(events) == 0 {
		return nil
	}
	w := h.worker
	return w.retrier.do(ctx, func(ctx context.Context) error { return w.Store.RecordSandboxEvents(ctx, w.id, h.claim.Lease, events) })
}
