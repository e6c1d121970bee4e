package e2b

import (
	"context"
	"errors"
	"net/http"
	"time"

	"example.com/kiln/api/e2b/internal/protocol"
	"example.com/kiln/jobs"
	"example.com/kiln/store"
)

// A sandbox's timeout is a deadline in its row, after which no call reaches it. The store keeps its held sandbox's lifetime in step.

const defaultTimeout = 300

func seconds(count int64) time.Duration { return time.Duration(count) * time.Second }

func (h *Handler) rulesFor(caller store.Caller) jobs.Rules {
	return jobs.Rules{Maximums: caller.Tenant.MaxLimits.Over(h.Gate.Maximums)}
}

func (h *Handler) maxTimeout(caller store.Caller) int64 {
	return int64(h.rulesFor(caller).MaxSandboxSeconds())
}

// timeoutOf checks a request's timeout, and fills in the default.
func (h *Handler) timeoutOf(caller store.Caller, timeout *int64) (int64, error) {
	most := h.maxTimeout(caller)
	switch {
	case timeout == nil:
		return min(defaultTimeout, most), nil
	case *timeout < 0 || *timeout > most:
		return 0, protocol.Refusal(http.StatusBadRequest, "timeout: must be from 0 to the maximum of %d seconds", most)
	}
	return *timeout, nil
}

var errPaused = protocol.Refusal(http.StatusBadRequest, "the sandbox is paused; connect to it first")

func (h *Handler) serveTimeout(ctx context.Context, r request) (any, error) {
	var body struct {
		Timeout *int64       `json:"timeout"`
		Others  otherOptions `json:",embed"`
	}
	if err := r.read(&body, &body.Others); err != nil {
		return nil, err
	}
	timeout, err := h.timeoutOf(r.caller, body.Timeout)
	if err != nil {
		return nil, err
	}
	box, err := h.find(ctx, r)
	if err == nil && box.Paused {
		err = errPaused
	}
	if err == nil {
		_, err = h.store.SetE2BTimeout(ctx, r.caller, box, seconds(timeout), false)
	}
	return nil, err
}

func (h *Handler) serveConnect(ctx context.Context, r request) (any, error) {
	var body struct {
		Timeout *int64       `json:"timeout"`
		Memory  *bool        `json:"memory"`
		Others  otherOptions `json:",embed"`
	}
	if err := r.read(&body, &body.Others); err != nil {
		return nil, err
	}
	timeout, err := h.timeoutOf(r.caller, body.Timeout)
	if err != nil {
		return nil, err
	}
	box, err := h.find(ctx, r)
	if err != nil {
		return nil, err
	}
	if isFalse(body.Memory) && box.Paused && !isFalse(box.PauseMemory) {
		return nil, protocol.Unsupported("memory: false", "resume the sandbox, and pause it without its memory")
	}
	if box, err = h.connect(ctx, r.caller, box, timeout); err != nil {
		return nil, err
	}
	return h.connectionTo(ctx, r, box)
}

// connect returns the sandbox running, with at least timeout left.
func (h *Handler) connect(ctx context.Context, caller store.Caller, box store.E2BSandbox, timeout int64) (_ store.E2BSandbox, err error) {
	// Each round takes one step. Where another request has taken it first, the next round sees what came of that.
	const rounds = 8
	for range rounds {
		var next store.E2BSandbox
		switch box.Phase {
		case store.E2BPausing:
			// If the pause has failed for good, the sandbox runs on.
			if err = h.finishPause(ctx, caller, box); !isTransient(ctx, err) {
				err = nil
			}
		case store.E2BPaused:
			next, err = h.resume(ctx, caller, box, timeout)
		default:
			next, err = h.store.SetE2BTimeout(ctx, caller, box, seconds(timeout), true)
		}
		if err == nil && next.ID != "" {
			return next, nil
		}
		before := box
		var findErr error
		if box, findErr = h.store.E2BSandbox(ctx, caller.Tenant.ID, box.ID); findErr != nil {
			return box, findErr
		}
		if err != nil && !errors.Is(err, store.ErrNotFound) && box.Phase == before.Phase && box.HeldID == before.HeldID {
			return box, err
		}
	}
	return box, protocol.Refusal(http.StatusServiceUnavailable, "other requests keep pausing the sandbox; try again")
}

func (h *Handler) kill(ctx context.Context, r request) (any, error) {
	box, err := h.store.DeleteE2BSandbox(context.WithoutCancel(ctx), r.caller.Tenant.ID, r.sandboxID())
	if err != nil {
		return nil, err
	}
	h.dropHeld(ctx, r.caller, box.HeldID)
	if box.SnapshotID != "" {
		h.dropSnapshot(ctx, r.caller, box.SnapshotID)
	}
	return nil, nil
}
