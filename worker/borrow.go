package worker

import (
	"context"
	"errors"
	"sync"

	"example.com/kiln/jobs"
	"example.com/kiln/store"
	"example.com/kiln/worker/runner"
)

// ErrNoSandbox means that the worker has no such held sandbox of that tenant, or that the sandbox has ended.
var ErrNoSandbox = errors.New("this worker has no such held sandbox")

// Borrowed is a held sandbox that is in use apart from its steps. Any number of goroutines may use it.
type Borrowed struct {
	runner.Access
	// Recalled is closed when the sandbox is about to be handed on. What the borrower does after that may be lost.
	Recalled <-chan struct{}
	sandbox  *heldSandbox
}

// Borrow gives access to one of the tenant's held sandboxes on this worker, from any goroutine. It waits while the
// sandbox opens, and resumes it if it is paused. Until release is called, the sandbox is neither idle nor paused. It can
// still be closed or reach its longest life, and calls then fail with sandbox.ErrLost. release can be repeated.
func (w *Worker) Borrow(ctx context.Context, tenant int32, id string) (_ *Borrowed, release func(), err error) {
	h := w.held.find(id)
	if h == nil || h.claim.TenantID != tenant {
		return nil, nil, ErrNoSandbox
	}
	ready := h.addBorrower()
	release = sync.OnceFunc(h.removeBorrower)
	select {
	case <-ready:
		err = h.markUsed(ctx)
	case <-h.ended:
		err = ErrNoSandbox
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	if err != nil {
		release()
		return nil, nil, err
	}
	w.liveCPU.noteUse(h)
	h.mu.Lock()
	defer h.mu.Unlock()
	return &Borrowed{Access: h.access, Recalled: h.recalled, sandbox: h}, release, nil
}

// Audit adds events to the sandbox's audit trail, and returns once they are stored. Secrets in them must be masked already.
func (b *Borrowed) Audit(ctx context.Context, events ...jobs.AuditEvent) error {
	err := b.sandbox.audit(ctx, events)
	if errors.Is(err, store.ErrNotFound) {
		return ErrNoSandbox
	}
	return err
}

// Ended is closed when the sandbox has ended.
func (b *Borrowed) Ended() <-chan struct{} { return b.sandbox.ended }

// markUsed makes sure that the sandbox is never opened again as a new one, which would lack what the borrower did.
func (h *heldSandbox) markUsed(ctx context.Context) error {
	if h.used.Load() {
		return nil
	}
	err := h.worker.retrier.do(ctx, func(ctx context.Context) error { return h.worker.Store.MarkSandboxUsed(ctx, h.claim.Lease) })
	if errors.Is(err, store.ErrNotFound) {
		return ErrNoSandbox
	}
	if err == nil {
		h.used.Store(true)
	}
	return err
}
