// Package worker claims jobs, runs them and records their results.
//
// A job passes through these parts, each in the file of its name:
//
//	consumer  takes a ticket from Redis, and waits until the worker has capacity for its job
//	claimer   claims the job in Postgres
//	attempt   runs the job through the Runner, while the heartbeat renews its lease
//	recorder  stores the result, or puts the job back in the queue
//
// A held sandbox's attempt (held.go) gives up its slot once the sandbox is open. Each of its steps then takes
// one (stepslots.go), and overcommit.go pauses idle sandboxes when memory is short. handover.go moves them to other workers.
//
// The elector makes one worker at a time the leader, which also runs package dispatch and
// the services of store/maintenance. Their writes are guarded in Postgres, so two leaders at once do no harm.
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

	"golang.org/x/sync/semaphore"

	"example.com/kiln/internal/outage"
	"example.com/kiln/internal/sleep"
	"example.com/kiln/jobs"
	"example.com/kiln/jobs/queue"
	"example.com/kiln/jobs/queue/notify"
	"example.com/kiln/jobs/queue/relay"
	"example.com/kiln/jobs/queue/tickets"
	"example.com/kiln/store"
	"example.com/kiln/store/maintenance"
	"example.com/kiln/store/secrets"
	"example.com/kiln/worker/layercache"
	"example.com/kiln/worker/pull"
)

// Config sets up a worker.
type Config struct {
	Store  *store.Store
	Redis  *queue.Conn
	Bus    *notify.Bus
	Runner Runner
	// Secrets decrypts the secrets that admission encrypted.
	Secrets secrets.Keyring

	Backend jobs.Isolation
	// Slots is the most jobs that run at a time. Together they also stay within Resources.
	Slots     int
	Resources store.Resources
	// Overcommit is what an open held sandbox's memory limit is divided by, to place it. Up to 1, no sandbox is ever paused.
	Overcommit float64

	// Images lists the images that the worker has or can build, each with its digest, or "" until it is built.
	Images func(ctx context.Context) (map[string]string, error)
	// Prepare builds an image if need be, and checks it. It is called when jobs first wait for the image.
	Prepare func(ctx context.Context, image string) error
	// Preload names the images to prepare at once. If one of them fails, so does Run.
	Preload []string

	// Layers has the layers of the images that are not the worker's own.
	Layers    *layercache.Cache
	Snapshots SnapshotConfig

	// Drain is how long running jobs get to finish once Run's context has ended.
	Drain time.Duration
	// Lease is how long the worker may be silent before its jobs go to others. The default is store.DefaultLease.
	Lease time.Duration
	// Retention applies while this worker is the leader.
	Retention store.Retention
	// Log defaults to slog.Default.
	Log *slog.Logger
}

const (
	// ticksPerLease sets the length of a tick. At each tick a worker renews its leases,
	// and looks in Postgres for what a lost notification would have told it.
	ticksPerLease = 8
	// callTimeout bounds a small call to Postgres or Redis, whose link may have gone silent.
	callTimeout = 5 * time.Second
	// recordGrace is how long a stopping worker tries to store its last results.
	recordGrace = 30 * time.Second
)

// Worker is one registered worker.
type Worker struct {
	Config
	id   string
	tick time.Duration
	// relayKey protects the calls that API nodes make to held sandboxes.
	relayKey relay.Key

	consumer  *consumer
	claimer   *claimer
	recorder  *recorder
	heartbeat *heartbeat
	elector   *elector

	retrier     retrier
	leases      *leases
	images      *images
	pulls       *pull.Puller
	snapshots   *snapshots
	workload    *workload
	held        *heldSandboxes
	stepSlots   *stepSlots
	liveCPU     *liveCPU
	blobs       *blobCache
	liveOutputs *liveOutputs
	// handovers bounds the held sandboxes that are saved at once while the worker drains.
	handovers *semaphore.Weighted
	// claimed limits the jobs that the worker has claimed, and running limits those of them that run.
	// While jobs are short, claimed admits more than running, so that the next job is at hand when one finishes.
	claimed, running *capacity
}

// New returns a worker, to be run once.
func New(config Config) *Worker {
	id := newID()
	config.Lease = cmp.Or(config.Lease, store.DefaultLease)
	config.Log = cmp.Or(config.Log, slog.Default()).With("worker", id)
	db, bus, log := config.Store, config.Bus, config.Log
	tick := config.Lease / ticksPerLease
	postgres := outage.NewMonitor(log, "Postgres")
	contact := maintenance.NewContact(config.Lease)
	beatNow := make(chan struct{}, 1)
	wakeHeartbeat := func() { sleep.Wake(beatNow) }

	w := &Worker{Config: config, id: id, tick: tick, relayKey: relay.NewKey(), retrier: retrier{postgres}}
	w.leases = newLeases(wakeHeartbeat)
	w.held = newHeldSandboxes()
	w.workload = &workload{changed: wakeHeartbeat}
	w.images = newImages(imagesConfig{list: config.Images, prepare: config.Prepare, bus: bus, log: log, tick: tick, changed: wakeHeartbeat})
	w.pulls = pull.New(pull.Config{Worker: id, Fetch: w.fetch, Changed: wakeHeartbeat, Tick: tick, Log: log})
	w.handovers = semaphore.NewWeighted(int64(config.Slots))
	w.snapshots = &snapshots{
		layers: config.Layers, pulls: w.pulls,
		SnapshotConfig: config.Snapshots, store: db, keyring: config.Secrets, backend: config.Backend, retrier: w.retrier, log: log, changed: wakeHeartbeat,
	}
	w.blobs = newBlobCache(db, w.retrier)
	w.liveOutputs = newLiveOutputs(config.Redis, bus)
	w.claimed = newElasticCapacity(config.Slots, config.Resources)
	w.running = newCapacity(config.Slots, config.Resources)
	w.stepSlots = &stepSlots{claimed: w.claimed, running: w.running, tick: tick, front: semaphore.NewWeighted(1)}
	w.liveCPU = newLiveCPU(w.stepSlots)
	w.recorder = newRecorder(id, db, bus, w.retrier, w.running.hasJobsAtHand, log)
	w.claimer = newClaimer(id, config.Lease, db, w.retrier, w.recorder, log)
	w.heartbeat = &heartbeat{
		worker: id, lease: config.Lease, preload: config.Preload, store: db, bus: bus, postgres: postgres, contact: contact, leases: w.leases,
		wake: beatNow, ready: make(chan struct{}), registeredAnew: make(chan struct{}, 1),
	}
	w.consumer = &consumer{
		tickets: tickets.Queue{Redis: config.Redis}, store: db, log: log, tick: tick,
		capacity: w.claimed, workload: w.workload, heartbeat: w.heartbeat,
	}
	w.elector = &elector{
		worker: id, tick: tick, conn: config.Redis, bus: bus, log: log, postgres: postgres, redis: outage.NewMonitor(log, "Redis"),
		lead: newLeaderDuties(id, config, contact).run,
	}
	return w
}

func newID() string {
	host, _ := os.Hostname() // The name only helps an operator to find the worker.
	return cmp.Or(host, "worker") + "-" + strings.ToLower(rand.Text()[:6])
}

// ID names the worker in results and in the audit log.
func (w *Worker) ID() string { return w.id }

// Ready is closed once the worker is registered and its Preload is prepared.
func (w *Worker) Ready() <-chan struct{} { return w.heartbeat.ready }

// phases has the contexts of a worker, which end in this order when it stops.
type phases struct {
	// taking lasts while the worker takes jobs, running while it runs them, and recording while it stores results.
	taking, running, recording context.Context
}

var errStopping = errors.New("its worker was stopping")

// Run works until ctx ends, and then drains: running jobs get Drain to finish,
// and the rest go back to the queue without losing an attempt.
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
	life := phases{taking, running, recording}

	if err := w.images.refresh(ctx); err != nil {
		return fmt.Errorf("list images: %w", err)
	}
	var background, attempts sync.WaitGroup
	background.Go(func() { w.claimer.run(recording) })
	background.Go(func() { w.recorder.run(recording) })
	background.Go(func() { w.heartbeat.run(recording, func() store.Profile { return w.profile(life) }) })
	background.Go(func() { w.snapshots.run(recording, snapshotTicks*w.tick) })
	background.Go(func() { w.runPulls(taking) })
	background.Go(func() { w.elector.run(recording) })
	background.Go(func() { w.liveOutputs.run(recording) })
	background.Go(func() { w.watchHeldSandboxes(recording) })
	background.Go(func() { w.relievePressure(recording) })
	background.Go(func() { w.liveCPU.run(recording) })
	background.Go(func() { w.serveLiveCalls(recording) })

	err := w.images.preload(taking, w.Preload)
	if err == nil {
		background.Go(func() { w.images.run(taking) })
		err = w.consumer.run(taking, func(request store.ClaimRequest, share *allocation) {
			attempts.Go(func() { w.attempt(life, request, share) })
		})
	}

	stopTaking()
	sleep.Wake(w.heartbeat.wake)
	interrupt := time.AfterFunc(w.Drain, func() { stopRunning(errStopping) })
	defer interrupt.Stop()
	giveUp := time.AfterFunc(w.Drain+recordGrace, stopRecording)
	defer giveUp.Stop()
	attempts.Wait()
	stopRecording()
	background.Wait()
	if err := w.heartbeat.deregister(context.WithoutCancel(ctx)); err != nil {
		w.Log.Warn("cannot deregister; the worker stays listed for a minute", "error", err)
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// profile describes the worker as it is now, for the dispatcher and the API nodes.
func (w *Worker) profile(life phases) store.Profile {
	profile := store.Profile{Backend: w.Backend, Slots: w.Slots, Resources: w.Resources, Draining: life.taking.Err() != nil}
	profile.RelayKey, profile.Pulls = w.relayKey, w.pulls.Describe()
	w.images.describe(&profile)
	w.snapshots.describe(&profile)
	w.workload.describe(&profile)
	return profile
}
