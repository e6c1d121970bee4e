package worker

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"sync"
	"time"

	"example.com/kiln/jobs/queue/notify"
	"example.com/kiln/store"
	"example.com/kiln/store/maintenance"
)

// The reasons for which an attempt is interrupted, beside errStopping.
var (
	errCancelled = errors.New("the job was cancelled")
	errLeaseLost = errors.New("the job has changed hands")
)

// leases is what the worker holds, and how its heartbeats have gone.
type leases struct {
	mu sync.Mutex
	// jobs holds the ids of the jobs in hand, from before their claim until their result is stored.
	jobs map[string]bool
	held map[store.Lease]context.CancelCauseFunc
	// cancels counts the hints that some job was cancelled.
	cancels int

	registered store.Profile
	lastBeat   time.Time
	contact    *maintenance.Contact
}

func newLeases(lease time.Duration) *leases {
	return &leases{contact: maintenance.NewContact(lease), jobs: map[string]bool{}, held: map[store.Lease]context.CancelCauseFunc{}}
}

// begin says whether the job is not in hand already, and returns what hold needs to know of that moment.
func (l *leases) begin(job string) (cancels int, fresh bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	fresh = !l.jobs[job]
	l.jobs[job] = true
	return l.cancels, fresh
}

// hold has a claim renewed from now on. It says whether a cancel may have come since begin, unheard.
func (l *leases) hold(hold store.Lease, interrupt context.CancelCauseFunc, cancels int) (missed bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.held[hold] = interrupt
	return l.cancels != cancels
}

func (l *leases) end(hold store.Lease) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.jobs, hold.JobID)
	delete(l.held, hold)
}

// route is that of the profile which the dispatcher knows, with the given reservation or none.
// It is "" before the first heartbeat.
func (l *leases) route(reservation *store.Reservation) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lastBeat.IsZero() {
		return ""
	}
	profile := l.registered
	profile.Reservation = reservation
	return profile.Route()
}

// keepLeases sends a heartbeat at every tick, and at once when the profile changes or a job is cancelled.
func (w *Worker) keepLeases(ctx, taking context.Context) {
	stop := w.Bus.Listen(notify.Cancelled, func([]string) {
		w.leases.mu.Lock()
		defer w.leases.mu.Unlock()
		if w.leases.cancels++; len(w.leases.held) > 0 {
			ring(w.changed)
		}
	})
	defer stop()
	announceReady := sync.OnceFunc(func() { close(w.ready) })
	for more := true; more; more = wait(ctx, w.changed, w.tick) {
		profile := w.images.profile()
		profile.Draining = taking.Err() != nil
		w.activity.describe(&profile)
		err := w.heartbeat(ctx, profile)
		w.postgres.note(ctx, err)
		if err == nil && !slices.ContainsFunc(w.Preload, func(image string) bool { return !slices.Contains(profile.Ready, image) }) {
			announceReady()
		}
	}
}

func (w *Worker) heartbeat(ctx context.Context, profile store.Profile) error {
	l := w.leases
	l.mu.Lock()
	holds := make([]store.Lease, 0, len(l.held))
	for hold := range l.held {
		holds = append(holds, hold)
	}
	l.mu.Unlock()

	// A silent connection must leave time to try another within the lease. A stopping worker
	// waits for the answer: an abandoned heartbeat could list it again after it has deregistered.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), w.Lease/3)
	defer cancel()
	good, err := w.Store.Heartbeat(ctx, w.id, profile, w.Lease, holds)
	if err != nil {
		return err
	}

	l.mu.Lock()
	for _, hold := range holds {
		switch cancelled, stillGood := good[hold]; {
		case l.held[hold] == nil:
		case !stillGood:
			l.held[hold](errLeaseLost)
		case cancelled:
			l.held[hold](errCancelled)
		}
	}
	returned := l.contact.Note()
	changed := returned || !reflect.DeepEqual(profile, l.registered)
	l.registered, l.lastBeat = profile, time.Now()
	l.mu.Unlock()
	if changed {
		ring(w.rerouted)
		w.Bus.Publish(notify.Fleet)
	}
	return nil
}
