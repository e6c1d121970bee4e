package admit

import (
	"cmp"
	"context"
	"fmt"
	"strings"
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
	priority  jobs.Priority
	isolation jobs.Isolation
	// image and otherImages, which are separated by spaces, are the worker's own. fleetImage is the id of a store.Image.
	image, otherImages, fleetImage string
	snapshot                       store.SnapshotRef
	store.Resources
}

func (p placement) need() store.Need {
	need := store.Need{Isolation: p.isolation, Images: []string{p.image}, FleetImage: p.fleetImage, Snapshot: p.snapshot, Resources: p.Resources}
	for image := range strings.FieldsSeq(p.otherImages) {
		if image != p.image {
			need.Images = append(need.Images, image)
		}
	}
	return need
}

// findImage pins the job's image, and returns as much of its placement as says where that comes from.
func (p *preparer) findImage(ctx context.Context, job *jobs.Job) (placement, error) {
	if job.Snapshot != "" {
		// A snapshot keeps its own image, whatever becomes of that image's name.
		origin := p.origins[job.Snapshot]
		if origin.Store == store.BucketStore && !job.Isolation.Meets(origin.Isolation()) {
			job.Isolation = origin.Isolation()
		}
		return placement{snapshot: origin.SnapshotRef}, nil
	}
	image, err := p.images.resolve(ctx, job.Image)
	job.Image = image.name
	if image.ID == "" {
		return placement{image: image.name}, err
	}
	return placement{fleetImage: image.ID}, err
}

// place completes the job's placement and returns its index. It refuses one that no worker could serve.
func (p *preparer) place(ctx context.Context, job *jobs.Job, place placement) (int, error) {
	// A job that needs none of a worker's own images goes to any on which the default one works.
	place.priority, place.isolation, place.image, place.GPUs = job.Priority, job.Isolation, cmp.Or(place.image, jobs.DefaultImage), job.GPUs
	place.CPUs, place.MemoryBytes = p.gate.Demand(job)
	if job.HasDisk() {
		place.DiskBytes = job.Limits.DiskMB.Bytes()
	}
	for field, checker := range job.Checkers() {
		image, err := p.findCheckerImage(ctx, checker, job)
		if err != nil {
			return 0, jobs.Within(field, err)
		}
		if image != strings.TrimSpace(place.otherImages) {
			place.otherImages += " " + image
		}
	}
	if _, known := p.places[place]; !known {
		if err := p.checkServable(ctx, place.need()); err != nil {
			return 0, err
		}
		p.places[place], p.placements = len(p.placements), append(p.placements, place)
	}
	return p.places[place], nil
}

// findCheckerImage returns the worker's own image that a checker needs, or "" if it runs on the job's pulled one.
func (p *preparer) findCheckerImage(ctx context.Context, checker *jobs.Checker, job *jobs.Job) (string, error) {
	if checker.Image == "" {
		language, err := p.gate.Languages.Find(checker.Language)
		if err != nil {
			return "", err
		}
		return language.Image, nil
	}
	image, err := p.images.resolve(ctx, checker.Image)
	if err != nil || image.ID == "" {
		return image.name, err
	}
	if checker.Image = image.name; image.name != job.Image || job.Snapshot != "" {
		return "", &jobs.FieldError{Field: "image", Problem: "must be one of the workers' own images or the job's, since a job waits for only one pull"}
	}
	return "", nil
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
