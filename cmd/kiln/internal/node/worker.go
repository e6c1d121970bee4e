package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"time"

	"github.com/spf13/pflag"

	"example.com/kiln/cmd/kiln/internal/cliflag"
	"example.com/kiln/cmd/kiln/internal/doctor"
	"example.com/kiln/cmd/kiln/internal/exit"
	"example.com/kiln/cmd/kiln/internal/term"
	"example.com/kiln/jobs"
	"example.com/kiln/sandbox/egress"
	"example.com/kiln/sandbox/image"
	"example.com/kiln/sandbox/image/layer"
	"example.com/kiln/store"
	"example.com/kiln/worker"
	"example.com/kiln/worker/host"
	"example.com/kiln/worker/layercache"
	"example.com/kiln/worker/runner/setupcache"
	"example.com/kiln/worker/snapshotdir"
)

// workerFlags say how much a worker takes on, and with which backend.
type workerFlags struct {
	backend        BackendFlags
	slots          int
	cpus           float64
	memoryMB       int64
	diskMB         int64
	overcommit     float64
	gpus           int
	drain          time.Duration
	retention      store.Retention
	metricsAddress string
	snapshotDir    string

	egress                   egress.Config
	egressMB                 int64
	setupCacheDir            string
	setupCacheMB             int64
	layerCacheMB, maxImageMB int64
}

// addFlags adds the flags that matter even to a worker that lasts for one command.
func (f *workerFlags) addFlags(flags *pflag.FlagSet) {
	f.backend.AddFlags(flags, jobs.IsolationGVisor)
	f.retention = store.DefaultRetention
	flags.IntVar(&f.slots, "slots", runtime.GOMAXPROCS(0), "run at most `N` jobs at a time")
	flags.Float64Var(&f.cpus, "worker-cpus", 0, "the cores, `N`, that running jobs may use in all (default the host's, or --slots if more)")
	flags.Int64Var(&f.memoryMB, "worker-memory-mb", 0, "the memory, `N` MiB, that running jobs may use in all (default most of the host's)")
	flags.Int64Var(&f.diskMB, "worker-disk-mb", 0, "the disk, `N` MiB, that running jobs may use in all (default most of what is free in --disk-dir)")
	flags.Float64Var(&f.overcommit, "memory-overcommit", worker.DefaultOvercommit,
		"place a held sandbox as its memory limit divided by `N`, and pause idle ones when memory is short; 1 turns that off")
	flags.IntVar(&f.gpus, "worker-gpus", 0, "the GPUs, `N`, that the docker backend may hand out")
	flags.Var(cliflag.Ranges(&f.egress.Addresses.Private), "egress-allow", "the loopback and private ranges that jobs may reach, if their allowlists name them")
	flags.Float64Var(&f.egress.RequestsPerSecond, "egress-requests-per-second", egress.DefaultRequestsPerSecond, "the `N` requests a second above which a job's proxy makes it wait")
	flags.Int64Var(&f.egressMB, "egress-mb", egress.DefaultMaxBytes>>20, "the `N` MiB that a job may send and receive")
	flags.StringVar(&f.setupCacheDir, "setup-cache-dir", setupcache.DefaultDir, "the `DIR` for what set-up commands wrote")
	flags.Int64Var(&f.setupCacheMB, "setup-cache-mb", setupcache.DefaultMaxBytes>>20, "the size of that cache, `N` MiB")
	flags.Int64Var(&f.layerCacheMB, "layer-cache-mb", layercache.DefaultMaxBytes>>20, "the `N` MiB of pulled and built layers to keep in --image-dir, beside those in use")
	flags.Int64Var(&f.maxImageMB, "max-image-mb", layer.DefaultMaxImageBytes>>20, "the most, `N` MiB, that a pulled or built image may unpack to")
}

// addServiceFlags adds those flags, and the ones that matter only to a long-lived worker.
func (f *workerFlags) addServiceFlags(flags *pflag.FlagSet) {
	f.addFlags(flags)
	flags.StringVar(&f.metricsAddress, "metrics-listen", "", "serve this worker's own /metrics and /readyz at `ADDRESS` (default no port)")
	flags.StringVar(&f.snapshotDir, "snapshot-dir", "", "the `DIR` for snapshots of held sandboxes (default "+snapshotdir.Default+", or for kiln up DATA-DIR/snapshots)")
	flags.DurationVar(&f.drain, "drain", 25*time.Second, "how long running jobs may go on after SIGTERM, before they are handed back")
	flags.DurationVar(&f.retention.Results, "keep-results", f.retention.Results, "how long results are kept; 0 is for ever")
	flags.DurationVar(&f.retention.Artifacts, "keep-artifacts", f.retention.Artifacts, "how long artifacts are kept; 0 is as long as their results")
	flags.DurationVar(&f.retention.Blobs, "keep-blobs", f.retention.Blobs, "how long a blob is kept after its last use; 0 is for ever")
	flags.DurationVar(&f.retention.Layers, "keep-layers", f.retention.Layers, "how long the bucket keeps a cached layer or set-up, or an image with no name, after its last use; 0 is for ever")
	flags.DurationVar(&f.retention.Orphans, "keep-orphans", f.retention.Orphans, "how long the bucket keeps bytes that nothing refers to; 0 is for ever")
}

func (f *workerFlags) check() error {
	switch {
	case f.slots < 1:
		return exit.BadInput(fmt.Errorf("--slots is %d; a worker needs at least 1", f.slots))
	case f.cpus < 0 || f.memoryMB < 0 || f.gpus < 0:
		return exit.BadInput(errors.New("--worker-cpus, --worker-memory-mb and --worker-gpus cannot be below 0"))
	case f.diskMB < 0:
		return exit.BadInput(errors.New("--worker-disk-mb cannot be below 0"))
	case !(f.overcommit >= 1):
		return exit.BadInput(fmt.Errorf("--memory-overcommit is %g; it must be at least 1", f.overcommit))
	case f.egress.RequestsPerSecond <= 0 || f.egressMB <= 0 || f.setupCacheMB <= 0:
		return exit.BadInput(errors.New("--egress-requests-per-second, --egress-mb and --setup-cache-mb must be above 0"))
	case f.layerCacheMB <= 0 || f.maxImageMB <= 0 || max(f.layerCacheMB, f.maxImageMB) > 1<<40:
		return exit.BadInput(errors.New("--layer-cache-mb and --max-image-mb must be above 0, and at most 2^40"))
	case os.Geteuid() != 0:
		return errors.New("sandboxes need root, to set their limits; run kiln with sudo, or set KILN_URL to use a server")
	case f.backend.name != jobs.IsolationDocker && f.backend.name != AutoBackend:
		return doctor.Privileges()
	}
	return nil
}

// openHost opens the images and the backend. The caller must close the host.
func (f *workerFlags) openHost(ctx context.Context, terminal *term.Terminal, languages *jobs.Languages, logging *cliflag.Logging) (*host.Host, error) {
	if err := f.check(); err != nil {
		return nil, err
	}
	resources, err := f.resources()
	if err != nil {
		return nil, err
	}
	images, err := image.Open(f.backend.ImageDir, logging.ProgressLogger(terminal))
	if err != nil {
		return nil, err
	}
	log := logging.Logger(terminal)
	backend, err := f.backend.open(ctx, terminal, f.backend.Trial(images, languages, log))
	if err != nil {
		return nil, errors.Join(err, images.Close())
	}
	proxy := f.egress
	proxy.MaxBytes = f.egressMB << 20
	return &host.Host{
		Backend: backend, Images: images, Languages: languages, Slots: f.slots, Resources: resources,
		Overcommit: f.overcommit, DiskDir: f.backend.diskDir,
		Drain: f.drain, Retention: f.retention, MetricsAddress: f.metricsAddress, SnapshotDir: cmp.Or(f.snapshotDir, snapshotdir.Default),
		Egress: proxy, SetupCache: setupcache.New(f.setupCacheDir, f.setupCacheMB<<20), Log: log,
		LayerCacheBytes: f.layerCacheMB << 20, MaxImageBytes: f.maxImageMB << 20,
	}, nil
}

func (f *workerFlags) resources() (resources store.Resources, err error) {
	capacity := host.Capacity(f.slots)
	resources = store.Resources{
		CPUs: cmp.Or(f.cpus, capacity.CPUs), MemoryBytes: cmp.Or(f.memoryMB<<20, capacity.MemoryBytes), GPUs: f.gpus, DiskBytes: f.diskMB << 20,
	}
	if f.diskMB == 0 {
		resources.DiskBytes, err = host.DiskCapacity(f.backend.diskDir)
	}
	return resources, err
}
