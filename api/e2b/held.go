package e2b

import (
	"context"
	"errors"
	"net/http"
	"time"

	"example.com/kiln/api/admit"
	"example.com/kiln/api/e2b/internal/protocol"
	"example.com/kiln/jobs"
	"example.com/kiln/store"
)

// These are the held sandboxes that run E2B's.

// maxWait bounds the wait for a held sandbox to open, which may need its image built, and for a snapshot.
const maxWait = 30 * time.Minute

// unclaimedSeconds is the lifetime of a held sandbox until a row has it. So it ends by itself if every request for it hangs up.
const unclaimedSeconds = 60

var errClosed = protocol.Refusal(http.StatusServiceUnavailable, "the sandbox was closed while it started; try again")

// open admits a held sandbox, tells admitted its id, and returns once it answers.
func (h *Handler) open(ctx context.Context, caller store.Caller, key string, job jobs.Job, settings settings, admitted func(id string)) (*admit.HeldSandbox, error) {
	job.Limits.TotalSeconds = min(unclaimedSeconds, h.rulesFor(caller).MaxSandboxSeconds())
	for retried := false; ; retried = true {
		held, err := h.admit(ctx, caller, key, job, settings)
		if err != nil {
			return nil, err
		}
		admitted(held.ID())
		// An earlier request with the same key closes the held sandbox when it hangs up.
		if err = h.awaitOpen(ctx, caller, held.ID()); !errors.Is(err, errClosed) || key == "" || retried {
			return held, err
		}
	}
}

// admit admits a held sandbox with the network that the tenant may have now. Requests with the same key get the same
// one for as long as it lasts, so one that is repeated after its first try was given up gets a new one.
func (h *Handler) admit(ctx context.Context, caller store.Caller, key string, job jobs.Job, settings settings) (_ *admit.HeldSandbox, err error) {
	if job.Network, err = settings.allowlist(caller.Tenant); err != nil {
		return nil, err
	}
	if key != "" {
		key = store.E2BPrefix + key
	}
	for {
		receipt, err := h.Gate.SandboxWithoutIdling(ctx, caller, key, job)
		if err != nil {
			return nil, err
		}
		held, err := h.Gate.FindSandbox(ctx, caller, receipt.ID)
		if err != nil || !receipt.Repeat || !held.HasEnded() {
			return held, err
		}
		// The request that created a sandbox which is paused now must not create another.
		if _, err := h.store.E2BSandbox(ctx, caller.Tenant.ID, receipt.ID); err == nil {
			return nil, protocol.Refusal(http.StatusBadRequest, "this request has created the sandbox %s already", receipt.ID)
		}
		key = store.E2BPrefix + "after " + receipt.ID
	}
}

// awaitOpen returns once a held sandbox answers. From then on it no longer needs the snapshot that it started from.
func (h *Handler) awaitOpen(ctx context.Context, caller store.Caller, id string) error {
	for deadline := time.Now().Add(maxWait); ; {
		result, err := h.Watcher.Opened(ctx, caller.Tenant.ID, id, time.Until(deadline))
		switch {
		case err != nil || ctx.Err() != nil:
			return errors.Join(err, ctx.Err())
		case result.Status == jobs.StatusOK || result.Message == store.CancelledOutcome().Message:
			return errClosed
		case result.State == jobs.StateDone:
			return protocol.Refusal(http.StatusInternalServerError, "the sandbox did not start (%s): %s", result.Status, result.Message)
		case time.Now().After(deadline):
			return protocol.Refusal(http.StatusServiceUnavailable, "the sandbox has not started within %s. %s", maxWait, result.Waiting)
		}
		_, err = h.live.Sandbox(caller, id).Processes(ctx)
		if !protocol.HasStatus(err, http.StatusServiceUnavailable) && !protocol.HasStatus(err, http.StatusGone) {
			return err
		}
	}
}

// takeSnapshot returns once the snapshot can be used. With memory true, one that lacks the processes is refused.
func (h *Handler) takeSnapshot(ctx context.Context, held *admit.HeldSandbox, caller store.Caller, key string, wanted jobs.SnapshotRequest) (jobs.Snapshot, error) {
	receipt, err := held.Snapshot(ctx, key, wanted)
	if err != nil {
		return jobs.Snapshot{}, err
	}
	step, err := h.Watcher.Job(ctx, caller.Tenant.ID, receipt.ID, maxWait)
	if err != nil {
		return jobs.Snapshot{}, err
	}
	if step.State != jobs.StateDone {
		return jobs.Snapshot{}, protocol.Refusal(http.StatusServiceUnavailable, "the snapshot %s is not ready yet", receipt.ID)
	}
	snapshot, err := held.SnapshotOf(ctx, step)
	if err == nil && isTrue(wanted.Processes) && !snapshot.Processes {
		h.dropSnapshot(ctx, caller, snapshot.ID)
		err = protocol.Unsupported("memory", "only gVisor keeps processes, and this sandbox runs on "+snapshot.Backend+"; set it to false")
	}
	return snapshot, err
}

// dropSnapshot deletes a snapshot that is no longer needed. One that is left expires.
func (h *Handler) dropSnapshot(ctx context.Context, caller store.Caller, id string) {
	ctx, cancel := protocol.CleanUpContext(ctx)
	defer cancel()
	if _, err := h.store.DeleteSnapshot(ctx, caller, id); err != nil && !errors.Is(err, store.ErrNotFound) {
		h.Log.Warn("cannot delete a snapshot of an E2B sandbox", "snapshot", id, "error", err)
	}
}

// dropHeld closes a held sandbox that is no longer needed. One that is left ends with its lifetime.
func (h *Handler) dropHeld(ctx context.Context, caller store.Caller, id string) {
	ctx, cancel := protocol.CleanUpContext(ctx)
	defer cancel()
	if err := h.Gate.CancelJob(ctx, caller, id); err != nil {
		h.Log.Warn("cannot close the held sandbox of an E2B sandbox", "job", id, "error", err)
	}
}
