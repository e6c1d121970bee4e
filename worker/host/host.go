// Package host runs a worker on this machine. It joins a backend and the images
// to a runner and a worker, and looks after what belongs to the machine: its
// capacity, its metrics port, and the sandboxes that dead workers left on it.
package host

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"example.com/kiln/internal/sleep"
	"example.com/kiln/jobs"
	"example.com/kiln/jobs/queue"
	"example.com/kiln/jobs/queue/notify"
	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/egress"
	"example.com/kiln/sandbox/image"
	"example.com/kiln/sandbox/image/layer"
	"example.com/kiln/store"
	"example.com/kiln/store/registries"
	"example.com/kiln/store/secrets"
	"example.com/kiln/worker"
	"example.com/kiln/worker/layercache"
	"example.com/kiln/worker/runner"
	"example.com/kiln/worker/runner/setupcache"
)

const (
	// sweepInterval is how often a host looks for the sandboxes of dead workers.
	sweepInterval = time.Minute
	trimInterval  = 5 * time.Second
)

// Host is all that a worker needs from its machine. It owns Backend and Images, and Close closes them.
type Host struct {
	Backend   sandbox.Backend
	Images    *image.Store
	Languages *jobs.Languages

	// Slots is the most jobs that run at once, and Resources is the most that they may use together.
	Slots     int
	Resources store.Resources
	// Overcommit is worker.Config.Overcommit. Paused sandboxes are kept beneath DiskDir, and none is paused without it.
	Overcommit float64
	DiskDir    string
	// Drain is how long running jobs may go on after Run's context ends.
	Drain     time.Duration
	Retention store.Retention
	// MetricsAddress is where /metrics and /readyz are served. If it is empty, no port is opened.
	MetricsAddress string

	Egress     egress.Config
	SetupCache *setupcache.Cache
	// LayerCacheBytes and MaxImageBytes are layercache.Config's MaxBytes and MaxImageBytes. Zero takes the default.
	LayerCacheBytes, MaxImageBytes int64
	// SnapshotDir is where snapshots of held sandboxes are kept.
	SnapshotDir string
	Log         *slog.Logger
}

// Fleet is what a worker shares with the other nodes.
type Fleet struct {
	Store      *store.Store
	Redis      *queue.Conn
	Bus        *notify.Bus
	Secrets    secrets.Keyring
	Registries *registries.Access
}

// Isolation returns the one that the host's backend serves.
func (h *Host) Isolation() jobs.Isolation { return jobs.IsolationOf(h.Backend.Name()) }

// Run runs jobs until ctx ends and the running ones have drained. It closes ready once the worker takes jobs.
func (h *Host) Run(ctx context.Context, fleet Fleet, ready chan struct{}) error {
	pauseDir, releasePauseDir, err := h.claimPauseDir()
	if err != nil {
		return err
	}
	defer releasePauseDir()
	layers := layercache.New(layercache.Config{
		Images: h.Images, Store: fleet.Store, Registries: fleet.Registries, MaxMounts: h.Backend.MaxLayers(), Log: h.Log,
		MaxBytes: cmp.Or(h.LayerCacheBytes, layercache.DefaultMaxBytes), MaxImageBytes: cmp.Or(h.MaxImageBytes, layer.DefaultMaxImageBytes),
	})
	defer layers.Close()
	jobRunner := runner.New(runner.Config{
		Backend: h.Backend, Images: h.Images, Languages: h.Languages, Slots: h.Slots,
		Egress: h.Egress, Setups: h.SetupCache.SharedThrough(sharedSetups{fleet.Store, h.Log}), PauseDir: pauseDir, Log: h.Log,
	})
	defer jobRunner.Close()
	meter := worker.NewMeter(jobRunner)
	stopMetrics, err := serveMetrics(h.MetricsAddress, meter.Handler(), ready, h.Log)
	if err != nil {
		return err
	}
	defer stopMetrics()
	w := worker.New(worker.Config{
		Store: fleet.Store, Redis: fleet.Redis, Bus: fleet.Bus, Secrets: fleet.Secrets,
		Runner: meter, Backend: h.Isolation(), Slots: h.Slots, Resources: h.Resources, Overcommit: h.Overcommit,
		Images: h.imageDigests, Prepare: jobRunner.Probe, Preload: []string{jobs.DefaultImage},
		Layers:    layers,
		Snapshots: worker.SnapshotConfig{Dir: h.SnapshotDir, Images: h.Images},
		Drain:     h.Drain, Retention: h.Retention, Log: h.Log,
	})

	h.sweep(ctx)
	var background sync.WaitGroup
	defer background.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	background.Go(func() {
		select {
		case <-w.Ready():
			close(ready)
		case <-ctx.Done():
		}
	})
	background.Go(func() {
		for sleep.For(ctx, sweepInterval) {
			h.sweep(ctx)
		}
	})
	background.Go(func() {
		// Layers that were in use when the cache last passed its size can go now.
		for sleep.For(ctx, trimInterval) {
			layers.Trim()
		}
	})
	return w.Run(ctx)
}

// Close closes the backend and the image store. Call it after Run has returned.
func (h *Host) Close() error { return errors.Join(h.Backend.Close(), h.Images.Close()) }

// sweep removes the sandboxes of workers that died on this host.
func (h *Host) sweep(ctx context.Context) {
	if err := errors.Join(h.Backend.Sweep(ctx), h.sweepPaused()); err != nil && ctx.Err() == nil {
		h.Log.Warn("cannot remove what a dead worker left", "error", err)
	}
}

// imageDigests returns the digest of each image by its name.
func (h *Host) imageDigests(context.Context) (map[string]string, error) {
	infos, err := h.Images.List()
	digests := map[string]string{}
	for _, info := range infos {
		digests[info.Name] = info.Digest
	}
	return digests, err
}
