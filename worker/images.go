package worker

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"example.com/kiln/jobs/queue/notify"
	"example.com/kiln/store"
)

const (
	// A broken image is offered again after this many ticks, or as soon as it is replaced.
	brokenTicks = 30
	// After this many failures in a row to prepare an image, its jobs need not wait for this worker.
	// One that has worked here gets longer, so that a passing fault does not end a whole backlog.
	hopelessAfter, provenHopelessAfter = 3, 20
	// After this many failed attempts in a row, an image is checked again. A worker
	// that has gone bad then stops taking jobs, and does not use up their attempts.
	suspectAfter = 3
	// maxChecks bounds the images that are checked at once. Builds are apart, so as not to hold up checks.
	maxChecks      = 2
	maxReasonBytes = 500
)

// images tracks which images the worker offers, and which of them it has checked.
type images struct {
	config  Config
	changed func()
	checks  *semaphore.Weighted

	mu     sync.Mutex
	byName map[string]*image
}

type image struct {
	digest                   string
	wanted, preparing, ready bool
	failures                 int
	// broken says why it could not be prepared, and brokenAt when.
	broken   string
	brokenAt time.Time
	// breaks counts the failures to prepare it since it last worked. proven says that it ever did.
	breaks int
	proven bool
}

func (i *image) hopeless() bool {
	return i.breaks >= provenHopelessAfter || i.breaks >= hopelessAfter && !i.proven
}

func newImages(config Config, changed func()) *images {
	return &images{config: config, changed: changed, checks: semaphore.NewWeighted(maxChecks), byName: map[string]*image{}}
}

func (m *images) profile() store.Profile {
	m.mu.Lock()
	defer m.mu.Unlock()
	profile := store.Profile{Backend: m.config.Backend, Slots: m.config.Slots, Resources: m.config.Resources}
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
			profile.Images, profile.Ready = append(profile.Images, name), append(profile.Ready, name)
		default:
			profile.Images = append(profile.Images, name)
		}
	}
	return profile
}

// list takes note of the images that were added, replaced or removed.
func (m *images) list(ctx context.Context) error {
	digests, err := m.config.Images(ctx)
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
			// This is the build that Prepare made, or will check.
			state.digest = digest
		case state == nil || state.digest != digest:
			m.byName[name] = &image{digest: digest}
			m.changed()
		case state.broken != "" && time.Since(state.brokenAt) > brokenTicks*m.config.Lease/ticksPerLease:
			state.broken = ""
			m.changed()
		}
	}
	return nil
}

func (m *images) preload(ctx context.Context) error {
	for _, name := range m.config.Preload {
		if err := m.config.Prepare(ctx, name); err != nil {
			return fmt.Errorf("prepare the image %q: %w", name, err)
		}
		m.mu.Lock()
		m.byName[name] = &image{ready: true, proven: true}
		m.mu.Unlock()
		m.changed()
	}
	return nil
}

// follow keeps the list current, and prepares the images that the dispatcher asks for.
func (m *images) follow(ctx context.Context, tick time.Duration) {
	var preparing sync.WaitGroup
	defer preparing.Wait()
	bell := make(chan struct{}, 1)
	defer m.config.Bus.Listen(notify.Images, func(names []string) {
		m.mu.Lock()
		defer m.mu.Unlock()
		for _, name := range names {
			if state := m.byName[name]; state != nil && !state.ready {
				state.wanted = true
			}
		}
		ring(bell)
	})()
	listing := outage{log: m.config.Log, name: "the image store"}
	for wait(ctx, bell, 2*tick) {
		listing.note(ctx, m.list(ctx))
		m.mu.Lock()
		for name, state := range m.byName {
			if state.wanted && !state.preparing && !state.ready && state.broken == "" {
				state.preparing = true
				built := state.digest != ""
				preparing.Go(func() { m.prepare(ctx, name, state, built) })
			}
			state.wanted = false
		}
		m.mu.Unlock()
	}
}

func (m *images) prepare(ctx context.Context, name string, state *image, built bool) {
	if built {
		if m.checks.Acquire(ctx, 1) != nil {
			return
		}
		defer m.checks.Release(1)
	}
	err := m.config.Prepare(ctx, name)
	if ctx.Err() != nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if state.preparing, state.ready, state.failures = false, err == nil, 0; err != nil {
		m.config.Log.Error("an image does not work", "image", name, "error", err)
		reason := strings.ReplaceAll(err.Error(), "\x00", "")
		state.broken, state.brokenAt = strings.ToValidUTF8(reason[:min(len(reason), maxReasonBytes)], ""), time.Now()
		state.breaks++
	} else {
		state.breaks, state.proven = 0, true
	}
	m.changed()
}

// noteRun counts kiln's own failures on an image.
func (m *images) noteRun(name string, failure error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	state := m.byName[name]
	switch {
	case state == nil:
	case failure == nil:
		state.failures = 0
	default:
		if state.failures++; state.failures >= suspectAfter && state.ready {
			state.ready = false
			m.changed()
		}
	}
}
