package e2b

import (
	"context"
	"errors"
	"net/http"

	"example.com/kiln/api/e2b/internal/protocol"
	"example.com/kiln/api/e2b/interpreter"
	"example.com/kiln/jobs"
	"example.com/kiln/store"
)

// template is what a templateID stands for.
type template struct {
	job   jobs.Job
	image jobs.ImageConfig
}

// defaultPids is for a machine on which an agent runs many commands at once.
const defaultPids = 1024

// findTemplate tries the built-in templates, then the tenant's snapshots by id and by name, and then images.
func (h *Handler) findTemplate(ctx context.Context, caller store.Caller, name string) (template, error) {
	most := h.rulesFor(caller).Maximums.Over(jobs.DefaultMaximums)
	machine := jobs.Job{
		User: jobs.UserRoot, Writable: []string{"/"},
		Limits: jobs.Limits{DiskMB: min(h.DiskMB, most.DiskMB), Pids: min(defaultPids, most.Pids)},
	}
	switch name {
	case jobs.DefaultImage:
		return template{job: machine}, nil
	case interpreter.Template, "code-interpreter":
		machine.Language = interpreter.Language
		return template{job: machine}, nil
	}
	snapshot, err := h.findSnapshot(ctx, caller, name)
	if err == nil {
		// A snapshot outlives the name of its image, whose user then no longer applies.
		image, _ := h.Gate.Image(ctx, caller, snapshot.Image)
		return template{job: jobs.Job{Snapshot: snapshot.ID}, image: image.ImageConfig}, nil
	}
	if !errors.Is(err, store.ErrNotFound) {
		return template{}, err
	}
	image, err := h.Gate.Image(ctx, caller, name)
	if protocol.HasStatus(err, http.StatusNotFound) {
		err = protocol.Refusal(http.StatusNotFound, "templateID: this tenant has no image or snapshot %.200q; add an image with `kiln image add`", name)
	}
	machine.Image = name
	return template{job: machine, image: image.ImageConfig}, err
}

// findSnapshot returns the snapshot with that id, or else the newest with that name.
func (h *Handler) findSnapshot(ctx context.Context, caller store.Caller, name string) (jobs.Snapshot, error) {
	snapshot, err := h.store.Snapshot(ctx, caller.Tenant.ID, name)
	if !errors.Is(err, store.ErrNotFound) || name == "" {
		return snapshot, err
	}
	named, _, err := h.store.E2BSnapshots(ctx, caller.Tenant.ID, "", name, store.Page{Limit: 1})
	if err == nil && len(named) == 0 {
		err = store.ErrNotFound
	}
	if err != nil {
		return jobs.Snapshot{}, err
	}
	return named[0], nil
}
