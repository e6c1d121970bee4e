package e2b

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"example.com/kiln/api/e2b/internal/protocol"
	"example.com/kiln/internal/outage"
	"example.com/kiln/internal/sleep"
	"example.com/kiln/jobs"
	"example.com/kiln/store"
)

// A sandbox is paused by taking a snapshot and closing its held sandbox, so that it then takes nothing of a worker's.
// It resumes in a new held sandbox. Each step of both can be repeated, by any API node.

func (h *Handler) servePause(ctx context.Context, r request) (any, error) {
	var body struct {
		Memory *bool `json:"memory"`
		// A snapshot is taken only if the sandbox answers.
		RequireHealthyGuest bool         `json:"requireHealthyGuest"`
		Others              otherOptions `json:",embed"`
	}
	if err := r.read(&body, &body.Others); err != nil {
		return nil, err
	}
	box, err := h.find(ctx, r)
	if err != nil {
		return nil, err
	}
	if box.Phase == store.E2BRunning {
		if box, err = h.store.BeginE2BPause(ctx, box, body.Memory); protocol.HasEnded(err) {
			box, err = h.find(ctx, r) // Another request was first.
		}
	}
	switch {
	case err != nil:
		return nil, err
	case box.Phase != store.E2BPausing:
		return nil, errAlreadyPaused
	}
	return nil, h.finishPause(ctx, r.caller, box)
}

// finishPause takes the snapshot of a sandbox that is pausing. If that is refused, the sandbox runs on.
func (h *Handler) finishPause(ctx context.Context, caller store.Caller, box store.E2BSandbox) error {
	settings, err := settingsOf(box)
	if err != nil {
		return err
	}
	held, err := h.Gate.FindSandbox(ctx, caller, box.HeldID)
	if err != nil {
		return err
	}
	wanted := jobs.SnapshotRequest{Name: store.E2BPrefix + box.ID, KeepSeconds: jobs.Amount(settings.RetentionSeconds), Processes: box.PauseMemory}
	snapshot, err := h.takeSnapshot(ctx, held, caller, store.E2BPrefix+"pause "+box.PauseID, wanted)
	if err != nil && !isTransient(ctx, err) {
		if abandonErr := h.store.AbandonE2BPause(ctx, box); abandonErr != nil {
			err = abandonErr
		}
	}
	if err != nil {
		return err
	}
	_, err = h.store.FinishE2BPause(ctx, box, snapshot.ID)
	switch {
	case errors.Is(err, store.ErrNotFound):
		h.dropSnapshot(ctx, caller, snapshot.ID) // The sandbox has been killed or resumed meanwhile.
	case err == nil:
		h.dropHeld(ctx, caller, box.HeldID)
	}
	return err
}

// isTransient says whether err leaves it open how the work that was asked for will end.
func isTransient(ctx context.Context, err error) bool {
	refused := errors.As(err, new(*jobs.Problem)) || errors.Is(err, store.ErrNotFound)
	return err != nil && (ctx.Err() != nil || !refused || protocol.HasStatus(err, http.StatusServiceUnavailable))
}

// resume opens a held sandbox from a paused one's snapshot. Requests that come together get the same one.
// It returns store.ErrNotFound if another has finished first.
func (h *Handler) resume(ctx context.Context, caller store.Caller, box store.E2BSandbox, timeout int64) (store.E2BSandbox, error) {
	settings, err := settingsOf(box)
	if err != nil {
		return box, err
	}
	job := jobs.Job{Name: store.E2BPrefix + box.ID, Snapshot: box.SnapshotID}
	// A key must always come with the same job, which depends on what the tenant may have.
	key := jobs.Digest(fmt.Append(nil, box.SnapshotID, h.maxTimeout(caller), caller.Tenant.NetworkAllow))
	held, err := h.open(ctx, caller, key, job, settings, func(string) {})
	if err != nil {
		return box, err
	}
	ctx, cancel := protocol.CleanUpContext(ctx)
	defer cancel()
	resumed, err := h.store.ResumeE2BSandbox(ctx, box, held.ID(), seconds(timeout))
	if err == nil {
		h.dropSnapshot(ctx, caller, box.SnapshotID)
	}
	return resumed, err
}

const pauseInterval, purgeInterval = time.Second, time.Minute

// Run pauses the sandboxes whose timeout has come, and forgets those that have ended, until ctx ends.
func (h *Handler) Run(ctx context.Context) {
	var pausing sync.WaitGroup
	defer pausing.Wait()
	postgres, purged := outage.NewMonitor(h.Log.With("service", "E2B's timeouts"), "Postgres"), time.Now()
	for sleep.For(ctx, pauseInterval) {
		call, cancel := context.WithTimeout(ctx, purgeInterval)
		due, err := h.store.ClaimE2BPauses(call)
		if err == nil && time.Since(purged) > purgeInterval {
			purged, err = time.Now(), h.store.PurgeE2BSandboxes(call)
		}
		cancel()
		postgres.Note(ctx, err)
		for _, access := range due {
			pausing.Go(func() {
				if err := h.finishPause(ctx, access.Caller, access.Sandbox); err != nil && ctx.Err() == nil && !protocol.HasEnded(err) {
					h.Log.Warn("cannot pause an E2B sandbox", "sandbox", access.Sandbox.ID, "error", err)
				}
			})
		}
	}
}
