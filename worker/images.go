package worker

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"example.com/kiln/internal/outage"
	"example.com/kiln/internal/sleep"
	"example.com/kiln/jobs/queue/notify"
	"example.com/kiln/store"
)

const (
	// A broken image is offered again after this many ticks, or as soon as it is replaced.
	brokenTicks = 30
	// After this many failures in a row to prepare an image, its jobs stop waiting for this worker.
	// An image that has worked here gets more tries, so that a transient fault does not end a whole backlog.
	hopelessAfter, hopelessAfterIfWorked = 3, 20
	// After this many failed attempts in a row, an image is checked again. A worker
	// that has gone bad then stops taking jobs, and does not use up their attempts.
	suspectAfter = 3
	// maxChecks bounds the images that are checked at once. Builds do not count, so that a long build delays no check.
	maxChecks      = 2
	maxReasonBytes = 500
)

// imagesConfig is what images depends on. list and prepare are Config.Images and Config.Prepare.
type imagesConfig struct {
	list    func(ctx context.Context) (map[string]string, error)
	prepare func(ctx context.Context, image string) error
	bus     *notify.Bus
	log     *slog.Logger
	tick    time.Duration
	// changed is called when describe would give another answer.
	changed func()
}

// images tracks which images the worker offers, and prepares each when jobs first wait for it.
type images struct {
	imagesConfig
	checks *semaphore.Weighted

	mu     sync.Mutex
	byName map[string]*image
}

type image struct {
	digest                   string
	wanted, preparing, ready bool
	// failedRuns counts the attempts on the image that have failed in a row.
	failedRuns int
	// broken says why the image could not be prepared, and brokenAt when.
	broken   string
	brokenAt time.Time
	// failedPrepares counts the failures to prepare the image since it last worked. everWorked says that it once did.
	failedPrepares int
	everWorked     bool
}

func (i *image) hopeless() bool {
	if i.everWorked {
		return i.failedPrepares >= hopelessAfterIfWorked
	}
	return i.failedPrepares >= hopelessAfter
}

func newImages(config imagesConfig) *images {
	return &images{imagesConfig: config, checks: semaphore.NewWeighted(maxChecks), byName: map[string]*image{}}
}

// describe fills in the profile's lists of images.
func (m *images) describe(profile *store.Profile) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(m.byName)) {
		state := m.byName[name]
		if state.hopeless() {
			profile.Hopeless = append(profile.Hopeless, name)
		}
		switch {
		case state.broken != "":
			if profile.Broken == nil {
				profile.Broken = map[string]string{}
			}
			profile.Broken[name] = state.broken
		case state.ready:
			profile.Images = append(profile.Images, name)
			profile.Ready = append(profile.Ready, name)
		default:
			profile.Images = append(profile.Images, name)
		}
	}
}

// refresh takes note of the images that were added, replaced or removed.
func (m *images) refresh(ctx context.Context) error {
	digests, err := m.list(ctx)
	if err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for name := range m.byName {
		if _, present := digests[name]; !present {
			delete(m.byName, name)
			m.changed()
		}
	}
	for name, digest := range digests {
		state := m.byName[name]
		switch {
		case state != nil && state.digest == "" && state.broken == "":
			// The image has been built for the first time. That is no replacement, so its state stays.
			state.digest = digest
		case state == nil || state.digest != digest:
			m.byName[name] = &image{digest: digest}
			m.changed()
		case state.broken != "" && time.Since(state.brokenAt) > brokenTicks*m.tick:
			state.broken = ""
			m.changed()
		}
	}
	return nil
}

func (m *images) preload(ctx context.Context, names []string) error {
	for _, name := range names {
		if err := m.prepare(ctx, name); err != nil {
			return fmt.Errorf("prepare the image %q: %w", name, err)
		}
		m.mu.Lock()
		m.byName[name] = &image{ready: true, everWorked: true}
		m.mu.Unlock()
		m.changed()
	}
	return nil
}

// run keeps the list current, and prepares the images that the dispatcher asks for, until ctx ends.
func (m *images) run(ctx context.Context) {
	var preparing sync.WaitGroup
	defer preparing.Wait()
	wake := make(chan struct{}, 1)
	stopListening := m.bus.Listen(notify.Images, func(names []string) {
		m.markWanted(names)
		sleep.Wake(wake)
	})
	defer stopListening()
	imageStore := outage.NewMonitor(m.log, "the image store")
	for sleep.UntilWoken(ctx, wake, 2*m.tick) {
		err := m.refresh(ctx)
		imageStore.Note(ctx, err)
		m.startWanted(ctx, &preparing)
	}
}

func (m *images) markWanted(names []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, name := range names {
		if state := m.byName[name]; state != nil && !state.ready {
			state.wanted = true
		}
	}
}

// startWanted starts to prepare each wanted image, in a goroutine of preparing.
func (m *images) startWanted(ctx context.Context, preparing *sync.WaitGroup) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for name, state := range m.byName {
		if state.wanted && !state.preparing && !state.ready && state.broken == "" {
			state.preparing = true
			built := state.digest != ""
			preparing.Go(func() { m.makeReady(ctx, name, state, built) })
		}
		state.wanted = false
	}
}

// makeReady prepares an image, and records it as ready or as broken.
func (m *images) makeReady(ctx context.Context, name string, state *image, built bool) {
	if built {
		if err := m.checks.Acquire(ctx, 1); err != nil {
			return
		}
		defer m.checks.Release(1)
	}
	err := m.prepare(ctx, name)
	if ctx.Err() != nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	state.preparing, state.ready, state.failedRuns = false, err == nil, 0
	if err != nil {
		m.log.Error("an image does not work", "image", name, "error", err)
		reason := strings.ReplaceAll(err.Error(), "\x00", "")
		state.broken = strings.ToValidUTF8(reason[:min(len(reason), maxReasonBytes)], "")
		state.brokenAt = time.Now()
		state.failedPrepares++
	} else {
		state.failedPrepares, state.everWorked = 0, true
	}
	m.changed()
}

// noteRun records how an attempt on an image went. failure is kiln's own, and never the job's.
func (m *images) noteRun(name string, failure error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	state := m.byName[name]
	switch {
	case state == nil:
	case failure == nil:
		state.failedRuns = 0
	default:
		state.failedRuns++
		if state.failedRuns >= suspectAfter && state.ready {
			state.ready = false
			m.changed()
		}
	}
}
