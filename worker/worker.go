// Package worker claims jobs, runs them and records their results.
//
// One worker at a time also leads: it releases waiting jobs fairly, takes back
// those whose worker was lost, and deletes what is past retention. All of that
// is guarded in Postgres, so two leaders at once do no harm.
package worker

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"
	"time"

	"example.com/kiln/jobs"
	"example.com/kiln/jobs/queue"
	"example.com/kiln/jobs/queue/notify"
	"example.com/kiln/jobs/queue/tickets"
	"example.com/kiln/store"
	"example.com/kiln/store/secrets"
)

// Config sets up a worker.
type Config struct {
	Store  *store.Store
	Redis  *queue.Conn
	Bus    *notify.Bus
	Runner Runner
	// Secrets opens what admission sealed.
	Secrets secrets.Keyring

	Backend jobs.Isolation
	// Slots is the most jobs that run at a time. Together they also stay within Resources.
	Slots     int
	Resources store.Resources

	// Images lists the images that the worker has or can build, each with its digest, or "" until it is built.
	Images func(ctx context.Context) (map[string]string, error)
	// Prepare builds an image if need be, and checks it. It is called when jobs first wait for the image.
	Prepare func(ctx context.Context, image string) error
	// Preload names the images to prepare at once. If one of them fails, so does Run.
	Preload []string

	// Drain is how long running jobs get to finish once Run's context has ended.
	Drain time.Duration
	// Lease is how long the worker may be silent before its jobs go to others. The default is DefaultLease.
	Lease     time.Duration
	Retention store.Retention
	// Log defaults to slog.Default.
	Log *slog.Logger
}

// DefaultLease lets a killed worker's jobs run again within about ten seconds.
const DefaultLease = store.DefaultLease

const (
	// ticksPerLease says how often leases are renewed and every safety net is checked.
	ticksPerLease = 8
	// callTimeout bounds a small call to Postgres or Redis, whose link may have gone silent.
	callTimeout = 5 * time.Second
	// recordGrace is how long a stopping worker tries to store what it holds.
	recordGrace = 30 * time.Second
)

// Worker is one registered worker.
type Worker struct {
	Config
	tickets tickets.Queue
	id      string
	tick    time.Duration
	ready   chan struct{}

	images   *images
	leases   *leases
	blobs    *blobCache
	feeds    *feeds
	activity *activity
	// taken has room for the jobs that are claimed, and running for those that run.
	taken, running *room
	claims         *group[store.ClaimRequest, *store.Claim]
	results        *group[store.Completion, struct{}]
	attempts       sync.WaitGroup
	// changed wakes the heartbeat, and rerouted the consumer.
	changed, rerouted chan struct{}

	postgres, redis outage
}

// New returns a worker, to be run once.
func New(config Config) *Worker {
	config.Lease = cmp.Or(config.Lease, DefaultLease)
	host, _ := os.Hostname() // It only makes the id easier to place.
	w := &Worker{
		Config: config, id: cmp.Or(host, "worker") + "-" + strings.ToLower(rand.Text()[:6]), tick: config.Lease / ticksPerLease,
		ready: make(chan struct{}), changed: make(chan struct{}, 1), rerouted: make(chan struct{}, 1),
		leases: newLeases(config.Lease), blobs: newBlobCache(), feeds: newFeeds(config.Redis, config.Bus),
		tickets: tickets.Queue{Redis: config.Redis, Bus: config.Bus},
		taken:   newRoom(config.Slots, config.Resources, true), running: newRoom(config.Slots, config.Resources, false),
	}
	w.Log = cmp.Or(config.Log, slog.Default()).With("worker", w.id)
	w.postgres, w.redis = outage{log: w.Log, name: "Postgres"}, outage{log: w.Log, name: "Redis"}
	w.images = newImages(w.Config, func() { ring(w.changed) })
	w.activity = &activity{changed: func() { ring(w.changed) }}
	return w
}

// ID names the worker in results and in the audit log.
func (w *Worker) ID() string { return w.id }

// Ready is closed once the worker is registered and its Preload is prepared.
func (w *Worker) Ready() <-chan struct{} { return w.ready }

// phases holds the contexts of a worker, which end in this order when it stops.
type phases struct {
	// taking lasts while it takes jobs, running while it runs them, and recording while it stores results.
	taking, running, recording context.Context
}

var errStopping = errors.New("its worker was stopping")

// Run works until ctx ends, and then drains: running jobs get Drain to finish,
// and the rest are given back at no cost of an attempt.
func (w *Worker) Run(ctx context.Context) error {
	if w.Slots < 1 || w.Resources.CPUs <= 0 || w.Resources.MemoryBytes <= 0 {
		return errors.New("a worker needs at least one slot, and some CPUs and memory")
	}
	taking, stopTaking := context.WithCancel(ctx)
	defer stopTaking()
	recording, stopRecording := context.WithCancel(context.WithoutCancel(ctx))
	defer stopRecording()
	running, stopRunning := context.WithCancelCause(recording)
	defer stopRunning(nil)

	if err := w.images.list(ctx); err != nil {
		return fmt.Errorf("list images: %w", err)
	}
	var chores sync.WaitGroup
	w.claims = startGroup(recording, &chores, w.claimAll, func(store.ClaimRequest) int { return 0 })
	w.results = startGroup(recording, &chores, w.recordAll, endingBytes)
	chores.Go(func() { w.keepLeases(recording, taking) })
	chores.Go(func() { w.standForLeader(recording) })
	chores.Go(func() { w.feeds.serve(recording) })

	err := w.images.preload(taking)
	if err == nil {
		chores.Go(func() { w.images.follow(taking, w.tick) })
		err = w.consume(phases{taking, running, recording})
	}

	stopTaking()
	ring(w.changed)
	interrupt := time.AfterFunc(w.Drain, func() { stopRunning(errStopping) })
	defer interrupt.Stop()
	giveUp := time.AfterFunc(w.Drain+recordGrace, stopRecording)
	defer giveUp.Stop()
	w.attempts.Wait()
	stopRecording()
	chores.Wait()
	w.deregister(context.WithoutCancel(ctx))
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// consume takes tickets from the worker's route, which changes as images become ready.
func (w *Worker) consume(life phases) error {
	for life.taking.Err() == nil {
		route := w.leases.route(nil)
		ctx, leave := context.WithCancel(life.taking)
		var watcher sync.WaitGroup
		watcher.Go(func() {
			defer leave()
			for w.leases.route(nil) == route && wait(ctx, w.rerouted, w.Lease) {
			}
		})
		var err error
		if route == "" {
			<-ctx.Done()
		} else if w.taken.awaitVacancy(ctx) {
			err = w.tickets.Consume(ctx, route, func(ticket tickets.Ticket) { w.take(ctx, life, route, ticket) })
		}
		leave()
		if watcher.Wait(); err != nil {
			return err
		}
	}
	return nil
}

func (w *Worker) deregister(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if err := w.Store.Deregister(ctx, w.id); err != nil {
		w.Log.Warn("cannot deregister; the worker stays listed for a minute", "error", err)
	}
	w.Bus.Publish(notify.Fleet)
}
