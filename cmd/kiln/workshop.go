package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"runtime"
	"sync"
	"time"

	"github.com/spf13/pflag"

	"example.com/kiln/api/admit"
	"example.com/kiln/cmd/kiln/internal/doctor"
	"example.com/kiln/jobs"
	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/egress"
	"example.com/kiln/sandbox/image"
	"example.com/kiln/store"
	"example.com/kiln/worker"
	jobrunner "example.com/kiln/worker/runner"
	"example.com/kiln/worker/runner/setupcache"
)

// workerSettings say how much a worker takes on, and with which backend.
type workerSettings struct {
	backend        backendSettings
	slots          int
	cpus           float64
	memoryMB       int64
	gpus           int
	drain          time.Duration
	retention      store.Retention
	metricsAddress string

	egress        egress.Config
	egressMB      int64
	setupCacheDir string
	setupCacheMB  int64
}

// addFlags adds what matters even for one run.
func (s *workerSettings) addFlags(flags *pflag.FlagSet) {
	s.backend.addFlags(flags, jobs.IsolationGVisor)
	s.retention = store.DefaultRetention
	flags.IntVar(&s.slots, "slots", runtime.GOMAXPROCS(0), "run at most `N` jobs at a time")
	flags.Float64Var(&s.cpus, "worker-cpus", 0, "the cores, `N`, that running jobs may hold in all (default the host's, or --slots if more)")
	flags.Int64Var(&s.memoryMB, "worker-memory-mb", 0, "the memory, `N` MiB, that running jobs may hold in all (default most of the host's)")
	flags.IntVar(&s.gpus, "worker-gpus", 0, "the GPUs, `N`, that the docker backend may hand out")
	flags.Var(rangesValue{&s.egress.Addresses.Private}, "egress-allow", "the loopback and private ranges that jobs may reach, if their allowlists name them")
	flags.Float64Var(&s.egress.RequestsPerSecond, "egress-requests-per-second", egress.DefaultRequestsPerSecond, "the `N` requests a second above which a job's proxy makes it wait")
	flags.Int64Var(&s.egressMB, "egress-mb", egress.DefaultMaxBytes>>20, "the `N` MiB that a job may send and receive")
	flags.StringVar(&s.setupCacheDir, "setup-cache-dir", setupcache.DefaultDir, "the `DIR` for what set-up commands wrote")
	flags.Int64Var(&s.setupCacheMB, "setup-cache-mb", setupcache.DefaultMaxBytes>>20, "the size of that cache, `N` MiB")
}

// addServiceFlags adds what matters only to a worker that lasts.
func (s *workerSettings) addServiceFlags(flags *pflag.FlagSet) {
	s.addFlags(flags)
	flags.StringVar(&s.metricsAddress, "metrics-listen", "", "serve this worker's own /metrics and /readyz at `ADDRESS` (default no port)")
	flags.DurationVar(&s.drain, "drain", 25*time.Second, "how long running jobs may go on after SIGTERM, before they are handed back")
	flags.DurationVar(&s.retention.Results, "keep-results", s.retention.Results, "how long results are kept; 0 is for ever")
	flags.DurationVar(&s.retention.Artifacts, "keep-artifacts", s.retention.Artifacts, "how long artifacts are kept; 0 is as long as their results")
	flags.DurationVar(&s.retention.Blobs, "keep-blobs", s.retention.Blobs, "how long a blob is kept after its last use; 0 is for ever")
}

// workshop is a backend with its images: all that a worker needs of this host.
type workshop struct {
	settings  *workerSettings
	languages *jobs.Languages
	images    *image.Store
	backend   sandbox.Backend
	log       *slog.Logger
}

func (s *workerSettings) open(ctx context.Context, term *terminal, languages *jobs.Languages, logging *logSettings) (*workshop, error) {
	switch {
	case s.slots < 1:
		return nil, badInput(fmt.Errorf("--slots is %d; a worker needs at least 1", s.slots))
	case s.cpus < 0 || s.memoryMB < 0 || s.gpus < 0:
		return nil, badInput(errors.New("--worker-cpus, --worker-memory-mb and --worker-gpus cannot be below 0"))
	case s.egress.RequestsPerSecond <= 0 || s.egressMB <= 0 || s.setupCacheMB <= 0:
		return nil, badInput(errors.New("--egress-requests-per-second, --egress-mb and --setup-cache-mb must be above 0"))
	case os.Geteuid() != 0:
		return nil, errors.New("sandboxes need root, to set their limits; run kiln with sudo, or set KILN_URL to use a server")
	case s.backend.name != jobs.IsolationDocker && s.backend.name != autoBackend:
		if err := doctor.Privileges(); err != nil {
			return nil, err
		}
	}
	images, err := image.Open(s.backend.imageDir, logging.announcer(term))
	if err != nil {
		return nil, err
	}
	w := &workshop{settings: s, languages: languages, images: images, log: logging.logger(term)}
	if w.backend, err = s.backend.open(ctx, term, s.backend.trial(images, languages, w.log)); err != nil {
		return nil, errors.Join(err, images.Close())
	}
	return w, nil
}

func (w *workshop) close() error { return errors.Join(w.backend.Close(), w.images.Close()) }

func (w *workshop) isolation() jobs.Isolation { return jobs.Isolation(w.backend.Name()) }

// run works until ctx ends and the running jobs have drained. It closes working once it takes jobs.
func (w *workshop) run(ctx context.Context, gate *admit.Gate, working chan struct{}) error {
	proxies := w.settings.egress
	proxies.MaxBytes = w.settings.egressMB << 20
	sandboxes := jobrunner.New(jobrunner.Config{
		Backend: w.backend, Images: w.images, Languages: w.languages, Slots: w.settings.slots, Log: w.log,
		Egress: proxies, Setups: setupcache.New(w.settings.setupCacheDir, w.settings.setupCacheMB<<20),
	})
	defer sandboxes.Close()
	meter := worker.NewMeter(sandboxes)
	stopMetrics, err := serveWorkerMetrics(w.settings.metricsAddress, meter.Handler(), working, w.log)
	if err != nil {
		return err
	}
	defer stopMetrics()
	node := worker.New(worker.Config{
		Store: gate.Store, Redis: gate.Redis, Bus: gate.Bus, Runner: meter, Backend: w.isolation(), Slots: w.settings.slots, Resources: w.settings.resources(),
		Images: w.digests, Prepare: sandboxes.Probe, Preload: []string{jobs.DefaultImage},
		Drain: w.settings.drain, Retention: w.settings.retention, Secrets: gate.Secrets, Log: w.log,
	})

	w.sweep(ctx)
	var chores sync.WaitGroup
	defer chores.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	chores.Go(func() {
		for ready := node.Ready(); ; {
			select {
			case <-ready:
				close(working)
				ready = nil
			case <-time.After(sweepInterval):
				w.sweep(ctx)
			case <-ctx.Done():
				return
			}
		}
	})
	return node.Run(ctx)
}

const sweepInterval = time.Minute

// sweep removes the sandboxes of workers that died on this host.
func (w *workshop) sweep(ctx context.Context) {
	if err := w.backend.Sweep(ctx); err != nil && ctx.Err() == nil {
		w.log.Warn("cannot remove what a dead worker left", "error", err)
	}
}

func (w *workshop) digests(context.Context) (map[string]string, error) {
	infos, err := w.images.List()
	digests := map[string]string{}
	for _, info := range infos {
		digests[info.Name] = info.Digest
	}
	return digests, err
}

func (s *workerSettings) resources() store.Resources {
	host := doctor.Capacity(s.slots)
	return store.Resources{CPUs: cmp.Or(s.cpus, host.CPUs), MemoryBytes: cmp.Or(s.memoryMB<<20, host.MemoryBytes), GPUs: s.gpus}
}
