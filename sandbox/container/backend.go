// Package container is the backend that gives each job a new hardened container, by driving crun
// directly or by forking a zygote that crun has started.
// A job shares the host's kernel, so this is the backend for one tenant's code.
//
// kiln makes the cgroups and mounts the images itself, in a mount namespace that ends with this process.
// It ends a container by killing its cgroup.
package container

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"

	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/cgroup"
	"example.com/kiln/sandbox/rundir"
)

// DefaultStateDir is shared by every process on a host, so that each can sweep up after the others.
const DefaultStateDir = "/run/kiln/container"

// Config sets up a backend. Every field may be left zero.
type Config struct {
	// Crun is the path of crun. The default is the one in PATH.
	Crun string
	// Agent is the path of kiln-agent. The default lies beside this executable.
	Agent string
	// StateDir records the backend's cgroup while it lives. The default is DefaultStateDir.
	StateDir string
	Log      *slog.Logger
}

// Backend starts containers.
type Backend struct {
	config    Config
	dir       *rundir.Dir
	cgroup    *cgroup.Group
	namespace *namespace
	mounts    *imageMounts
	zygotes   *sandbox.Templates[*zygote]
	started   atomic.Int64
}

const cgroupRecord = "cgroup.json"

// New prepares a backend. It needs root.
func New(config Config) (_ *Backend, err error) {
	if os.Geteuid() != 0 {
		return nil, errors.New("containers need root, to set their limits; run kiln with sudo")
	}
	config.StateDir = cmp.Or(config.StateDir, DefaultStateDir)
	if config.Crun, err = exec.LookPath(cmp.Or(config.Crun, "crun")); err != nil {
		return nil, fmt.Errorf("%w; install the package crun", err)
	}
	if config.Crun, err = filepath.Abs(config.Crun); err != nil {
		return nil, err
	}
	if config.Agent, err = sandbox.FindAgent(config.Agent); err != nil {
		return nil, err
	}

	config.Log = cmp.Or(config.Log, slog.Default())
	b := &Backend{config: config}
	b.zygotes = sandbox.NewTemplates(b.startZygote, config.Log)
	if b.dir, err = rundir.Claim(config.StateDir); err != nil {
		return nil, fmt.Errorf("make container state directory: %w", err)
	}
	if b.cgroup, err = cgroup.NewParent("kiln-"+b.dir.ID, filepath.Join(b.dir.Path, cgroupRecord)); err != nil {
		return nil, errors.Join(err, b.dir.Release())
	}
	if b.namespace, err = newNamespace(config.Agent); err == nil {
		b.mounts, err = newImageMounts(b.namespace)
	}
	if err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

// Name returns "container".
func (*Backend) Name() string { return "container" }

// MaxLayers implements sandbox.Backend. Each layer takes a loop device.
func (*Backend) MaxLayers() int { return 32 }

// Start forks a container if its spec is in enough demand to have a zygote, and runs crun otherwise.
func (b *Backend) Start(ctx context.Context, spec sandbox.Spec) (sandbox.Instance, error) {
	switch {
	case spec.Checkpoint != "":
		return nil, sandbox.ErrIncompatibleCheckpoint
	case spec.GPUs > 0:
		return nil, errors.New("the container backend has no GPUs")
	case spec.Root || spec.Disk:
		// Root would open much more of the host's kernel to the job.
		return nil, errors.New("the container backend offers neither root nor a disk")
	}
	if forked := b.fork(ctx, spec); forked != nil {
		return forked, nil
	}
	in := b.newInstance()
	if err := in.start(spec); err != nil {
		return nil, errors.Join(err, in.Destroy())
	}
	return in, nil
}

// fork returns nil if crun has to make the container.
func (b *Backend) fork(ctx context.Context, spec sandbox.Spec) *instance {
	if !canFork(spec) {
		return nil
	}
	template := b.zygotes.Acquire(ctx, spec)
	if template == nil {
		return nil
	}
	in := b.newInstance()
	in.release = template.Release
	if err := in.forkFrom(template.Source, spec); err != nil {
		template.Discard()
		b.config.Log.Warn("fork failed, starting cold", "image", spec.Image.Name, "error", errors.Join(err, in.Destroy()))
		return nil
	}
	return in
}

// Sweep ends the containers of dead processes, and unmounts the images that no new container has needed for a while.
func (b *Backend) Sweep(context.Context) error {
	return errors.Join(b.mounts.unmountIdle(idleMountLife), rundir.Sweep(b.config.StateDir, func(dir *rundir.Dir) error {
		return cgroup.DestroyRecorded(filepath.Join(dir.Path, cgroupRecord))
	}))
}

// Close removes the backend's zygotes, mounts, cgroup and directory.
func (b *Backend) Close() error {
	b.zygotes.Close()
	if b.mounts != nil {
		b.mounts.close()
	}
	if b.namespace != nil {
		b.namespace.close()
	}
	if err := b.cgroup.Destroy(); err != nil {
		return err // The directory stays, for a later sweep to find the cgroup by.
	}
	return b.dir.Release()
}
