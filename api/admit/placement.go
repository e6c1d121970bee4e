package admit

import (
	"context"
	"fmt"
	"time"

	"example.com/kiln/internal/sleep"
	"example.com/kiln/jobs"
	"example.com/kiln/jobs/queue/notify"
	"example.com/kiln/store"
)

const (
	// imageTimeout is how long workers get to notice a new image, before a job that needs it is refused.
	imageTimeout = 500 * time.Millisecond
	imagePoll    = 50 * time.Millisecond
	// maxUnverifiedImages bounds the images that a tenant's queued jobs name while no worker is there to confirm
	// them. Each image adds a lane.
	maxUnverifiedImages = 256
)

// placement is all that decides where and when a job runs.
type placement struct {
	priority            jobs.Priority
	isolation           jobs.Isolation
	image, checkerImage string
	snapshot            store.SnapshotRef
	store.Resources
}

func (p placement) need() store.Need {
	need := store.Need{Isolation: p.isolation, Images: []string{p.image}, Snapshot: p.snapshot, Resources: p.Resources}
	if p.checkerImage != "" && p.checkerImage != p.image {
		need.Images = append(need.Images, p.checkerImage)
	}
	return need
}

// place returns the index of the job's placement, and refuses one that no worker could serve.
func (p *preparer) place(ctx context.Context, job *jobs.Job) (int, error) {
	place := placement{priority: job.Priority, isolation: job.Isolation, image: job.Image, Resources: store.Resources{GPUs: job.GPUs}}
	place.CPUs, place.MemoryBytes = p.gate.Demand(job)
	if job.HasDisk() {
		place.DiskBytes = job.Limits.DiskMB.Bytes()
	}
	if job.Snapshot != "" {
		// A snapshot keeps its own image, whatever becomes of that image's name, so any working worker with the snapshot will do.
		place.snapshot, place.image = p.origins[job.Snapshot].SnapshotRef, jobs.DefaultImage
	}
	if job.Checker != nil {
		language, err := p.gate.Languages.Find(job.Checker.Language)
		if err != nil {
			return 0, err
		}
		place.checkerImage = language.Image
	}
	if _, known := p.places[place]; !known {
		if err := p.checkServable(ctx, place.need()); err != nil {
			return 0, err
		}
		p.places[place], p.placements = len(p.placements), append(p.placements, place)
	}
	return p.places[place], nil
}

func (p *preparer) checkServable(ctx context.Context, need store.Need) error {
	g := p.gate
	var fleet store.Fleet
	var err error
	// Once a batch has found no worker, it does not query the fleet again for each placement.
	if len(p.unverified) == 0 {
		fleet, err = g.Store.RecentWorkers(ctx)
	}
	if err == nil && len(fleet) == 0 {
		if err := p.loadQueuedImages(ctx); err != nil {
			return err
		}
		known := p.unverified[need.Images[0]]
		p.unverified[need.Images[0]] = true
		if !known && len(p.unverified) > maxUnverifiedImages {
			return &jobs.FieldError{Field: "image", Problem: fmt.Sprintf("a tenant's queued jobs may name %d images while no worker is running; start one", maxUnverifiedImages)}
		}
	}
	if err != nil || fleet.Obstacle(need) == nil {
		return err
	}
	g.Bus.Publish(notify.Images)
	for deadline := time.Now().Add(imageTimeout); ; {
		if fleet, err = g.Store.Workers(ctx); err != nil {
			return err
		}
		obstacle := fleet.Obstacle(need)
		if obstacle == nil {
			return nil
		}
		if obstacle.Field != "image" || time.Now().After(deadline) {
			return obstacle
		}
		if !sleep.For(ctx, imagePoll) {
			return ctx.Err()
		}
	}
}

// loadQueuedImages starts unverified with the images that the tenant's queued jobs name.
func (p *preparer) loadQueuedImages(ctx context.Context) error {
	if len(p.unverified) > 0 {
		return nil
	}
	names, err := p.gate.Store.QueuedImages(ctx, p.caller.Tenant.ID, maxUnverifiedImages)
	for _, name := range names {
		p.unverified[name] = true
	}
	return err
}
