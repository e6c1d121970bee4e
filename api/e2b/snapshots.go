package e2b

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync"

	"example.com/kiln/api/e2b/internal/protocol"
	"example.com/kiln/jobs"
	"example.com/kiln/store"
)

type snapshotInfo struct {
	SnapshotID string   `json:"snapshotID"`
	Names      []string `json:"names"`
}

func describeSnapshot(snapshot jobs.Snapshot) snapshotInfo {
	if snapshot.Name == "" {
		return snapshotInfo{SnapshotID: snapshot.ID}
	}
	return snapshotInfo{snapshot.ID, []string{snapshot.Name}}
}

// snapshotOf takes a snapshot of a sandbox that runs, and goes on.
func (h *Handler) snapshotOf(ctx context.Context, r request, box store.E2BSandbox, key string, wanted jobs.SnapshotRequest) (jobs.Snapshot, error) {
	if box.Paused {
		return jobs.Snapshot{}, errPaused
	}
	held, err := h.Gate.FindSandbox(ctx, r.caller, box.HeldID)
	if err != nil {
		return jobs.Snapshot{}, err
	}
	return h.takeSnapshot(ctx, held, r.caller, key, wanted)
}

func (h *Handler) createSnapshot(ctx context.Context, r request) (any, error) {
	var body struct {
		Name   string       `json:"name"`
		Memory *bool        `json:"memory"`
		Others otherOptions `json:",embed"`
	}
	if err := r.read(&body, &body.Others); err != nil {
		return nil, err
	}
	if strings.HasPrefix(body.Name, store.E2BPrefix) {
		return nil, protocol.Refusal(http.StatusBadRequest, "name: cannot begin with %q, which kiln keeps for paused sandboxes", store.E2BPrefix)
	}
	box, err := h.find(ctx, r)
	if err != nil {
		return nil, err
	}
	wanted := jobs.SnapshotRequest{Name: body.Name, KeepSeconds: jobs.Amount(maxRetention), Processes: body.Memory}
	snapshot, err := h.snapshotOf(ctx, r, box, r.Header.Get("Idempotency-Key"), wanted)
	return describeSnapshot(snapshot), err
}

func (h *Handler) listSnapshots(ctx context.Context, r request) (any, error) {
	page, err := r.page()
	if err != nil {
		return nil, err
	}
	query := r.URL.Query()
	snapshots, next, err := h.store.E2BSnapshots(ctx, r.caller.Tenant.ID, query.Get("sandboxID"), query.Get("name"), page)
	var described []snapshotInfo
	for _, snapshot := range snapshots {
		described = append(described, describeSnapshot(snapshot))
	}
	r.setNextPage(next)
	return described, err
}

// deleteSnapshot deletes one by its id, or all that have a name.
func (h *Handler) deleteSnapshot(ctx context.Context, r request) (any, error) {
	for deleted := false; ; deleted = true {
		snapshot, err := h.findSnapshot(ctx, r.caller, r.PathValue("id"))
		if err == nil {
			_, err = h.store.DeleteSnapshot(ctx, r.caller, snapshot.ID)
		}
		switch {
		case errors.Is(err, store.ErrNotFound) && deleted:
			return nil, nil
		case errors.Is(err, store.ErrNotFound):
			return nil, protocol.Refusal(http.StatusNotFound, "this tenant has no such snapshot")
		case err != nil:
			return nil, err
		}
	}
}

const maxForks = 100

// forkResult has one of its fields.
type forkResult struct {
	Sandbox *connection `json:"sandbox,omitzero"`
	Error   *forkError  `json:"error,omitzero"`
}

type forkError struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

func (h *Handler) fork(ctx context.Context, r request) (any, error) {
	body := struct {
		Timeout *int64       `json:"timeout"`
		Count   int          `json:"count"`
		Others  otherOptions `json:",embed"`
	}{Count: 1}
	if err := r.read(&body, &body.Others); err != nil {
		return nil, err
	}
	if body.Count < 1 || body.Count > maxForks {
		return nil, protocol.Refusal(http.StatusBadRequest, "count: must be from 1 to the maximum of %d", maxForks)
	}
	box, err := h.find(ctx, r)
	if err != nil {
		return nil, err
	}
	wanted := newSandbox{E2BSandbox: box}
	if wanted.settings, err = settingsOf(box); err != nil {
		return nil, err
	}
	if wanted.settings.Timeout, err = h.timeoutOf(r.caller, body.Timeout); err != nil {
		return nil, err
	}
	snapshot, err := h.snapshotOf(ctx, r, box, "", jobs.SnapshotRequest{Name: store.E2BPrefix + box.ID + " fork", KeepSeconds: jobs.Amount(2 * maxWait.Seconds())})
	if err != nil {
		return nil, err
	}
	defer h.dropSnapshot(ctx, r.caller, snapshot.ID)
	wanted.job.Snapshot = snapshot.ID

	results := make([]forkResult, body.Count)
	var starting sync.WaitGroup
	for i := range results {
		starting.Go(func() {
			fork, err := h.start(ctx, r, wanted)
			if err != nil {
				problem := h.explain(ctx, err)
				results[i].Error = &forkError{problem.Status, problem.Detail}
				return
			}
			results[i].Sandbox = &fork
		})
	}
	starting.Wait()
	return results, nil
}
