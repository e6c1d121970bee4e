// Package gvisor is the backend that gives each job a gVisor kernel of its own,
// by driving runsc directly.
//
// The root is an EROFS file that the sentry maps, so there is no host file system in
// reach. A sandbox's disk is one nameless file on the host. kiln makes the cgroups itself, and ends a sandbox
// by killing its cgroup.
package gvisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"

	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/cgroup"
	"example.com/kiln/sandbox/rundir"
	"example.com/kiln/sandbox/wire"
)

// DefaultStateDir is shared by every process on a host, so that each can sweep up after the others.
const DefaultStateDir = "/run/kiln/gvisor"

// DefaultDiskDir holds the disks of sandboxes.
const DefaultDiskDir = "/var/cache/kiln/disks"

// Config sets up a backend. Every field may be left zero.
type Config struct {
	// Runsc is the path of runsc. The default is what FindRunsc finds.
	Runsc string
	// Agent is the path of kiln-agent. The default lies beside this executable.
	Agent string
	// StateDir holds bundles and snapshots while the backend lives. The default is DefaultStateDir.
	StateDir string
	// DiskDir holds the disks of sandboxes, and must not be in memory. The default is DefaultDiskDir.
	DiskDir string
	// Platform is how gVisor intercepts system calls: "systrap", the default, or "kvm".
	Platform string
	Log      *slog.Logger
}

// Backend starts gVisor sandboxes.
type Backend struct {
	config Config
	dir    *rundir.Dir
	cgroup *cgroup.Group
	agent  *os.File
	// build identifies all that a checkpoint depends on. It reads the sentry, so it waits until one needs it.
	build     func() ([]string, error)
	snapshots *sandbox.Templates[sandbox.BootSnapshot]
	// launchers is nil if runsc starts every sandbox.
	launchers *launchers
	started   atomic.Int64
}

// New prepares a backend. It needs root.
func New(config Config) (_ *Backend, err error) {
	if os.Geteuid() != 0 {
		return nil, errors.New("gVisor sandboxes need root, to set their limits; run kiln with sudo")
	}
	if config.StateDir, err = filepath.Abs(cmp.Or(config.StateDir, DefaultStateDir)); err != nil {
		return nil, err
	}
	if config.DiskDir, err = filepath.Abs(cmp.Or(config.DiskDir, DefaultDiskDir)); err != nil {
		return nil, err
	}
	config.Platform = cmp.Or(config.Platform, "systrap")
	config.Log = cmp.Or(config.Log, slog.Default())
	if config.Runsc, err = FindRunsc(config.Runsc); err != nil {
		return nil, err
	}
	if config.Agent, err = sandbox.FindAgent(config.Agent); err != nil {
		return nil, err
	}

	b := &Backend{config: config}
	if config.Platform == "systrap" {
		b.launchers = findLaunchers(config.Runsc)
	}
	if b.dir, err = rundir.Claim(config.StateDir); err != nil {
		return nil, fmt.Errorf("make gVisor state directory: %w", err)
	}
	b.snapshots = sandbox.NewBootSnapshots(b.path("snapshots"), b.makeSnapshot, config.Log)
	if b.cgroup, err = cgroup.NewParent("kiln-"+b.dir.ID, b.path(cgroupRecord)); err != nil {
		return nil, errors.Join(err, b.dir.Release())
	}
	if err := errors.Join(os.Mkdir(b.path(emptyRoot), 0o755), os.Mkdir(b.path(emptyShare), 0o755), b.packAgent()); err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

// Names in the backend's directory.
const (
	cgroupRecord = "cgroup.json"
	agentImage   = "agent.erofs"
	// emptyRoot stands in for the root directory that an OCI bundle must name.
	emptyRoot = "empty"
	// emptyShare is all that the gofer of a sandbox with a disk serves.
	emptyShare = "share"
)

func (b *Backend) path(name string) string { return filepath.Join(b.dir.Path, name) }

// packAgent puts the agent in a file system of its own, so that images need nothing of ours.
func (b *Backend) packAgent() error {
	program, err := os.ReadFile(b.config.Agent)
	if err != nil {
		return err
	}
	tree := b.path("agent")
	defer os.RemoveAll(tree)
	file := filepath.Join(tree, filepath.Base(wire.AgentPath))
	// The modes are set afterwards, so that the umask does not change them.
	if err := os.Mkdir(tree, 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(file, program, 0o600); err != nil {
		return err
	}
	if err := errors.Join(os.Chmod(tree, 0o755), os.Chmod(file, 0o755)); err != nil {
		return err
	}
	// The same agent gives the same bytes, which a checkpoint relies on.
	if output, err := exec.Command("mkfs.erofs", "--all-root", "-T0", "-U00000000-0000-0000-0000-000000000000", b.path(agentImage), tree).CombinedOutput(); err != nil { //nolint:noctx // It takes milliseconds.
		return fmt.Errorf("mkfs.erofs, from the package erofs-utils: %w: %s", err, output)
	}
	b.build = sync.OnceValues(func() ([]string, error) { return identifyBuild(program, b.config.Runsc) })
	// The sentry maps it to run it, which fails where StateDir is mounted noexec, as /run usually is.
	b.agent, err = moveToMemory(b.path(agentImage))
	return err
}

// Name returns "gvisor".
func (*Backend) Name() string { return "gvisor" }

// MaxLayers implements sandbox.Backend. Each layer adds to the start, and to every look-up of a file that is beneath it.
func (*Backend) MaxLayers() int { return 32 }

// MountsLayers implements sandbox.LayerMounter.
func (*Backend) MountsLayers() {}

// Start restores a sandbox if its spec is in enough demand to have a snapshot, and boots one otherwise.
func (b *Backend) Start(ctx context.Context, spec sandbox.Spec) (sandbox.Instance, error) {
	if spec.GPUs > 0 {
		return nil, errors.New("the gvisor backend has no GPUs")
	}
	if spec.Disk {
		if err := errors.Join(os.MkdirAll(b.config.DiskDir, 0o711), os.MkdirAll(b.namedDiskDir(), 0o700)); err != nil {
			return nil, err
		}
	}
	if spec.Checkpoint != "" {
		if err := b.checkBuild(spec.Checkpoint); err != nil {
			return nil, err
		}
		return b.launch(spec, nil)
	}
	if snapshot := b.snapshots.Acquire(ctx, spec); snapshot != nil {
		restored, err := b.launch(spec, snapshot)
		if err == nil {
			// Only the agent's answer shows that the restore worked, and a cold start is only possible from here.
			// So the agent is greeted now, and again by the caller.
			_, err = sandbox.Attach(ctx, restored, spec)
			if err == nil {
				return restored, nil
			}
		}
		if ctx.Err() != nil {
			return nil, err
		}
		b.config.Log.Warn("restore failed, starting cold", "image", spec.Image.Name, "error", err)
		snapshot.Discard()
	}
	return b.launch(spec, nil)
}

func (b *Backend) nextID() string { return b.dir.ID + "-" + strconv.FormatInt(b.started.Add(1), 10) }

// makeSnapshot writes a snapshot of a sandbox that has seen nothing of any job.
func (b *Backend) makeSnapshot(ctx context.Context, spec sandbox.Spec, dir string) (err error) {
	template, err := b.launch(spec, nil)
	if err != nil {
		return err
	}
	template.settled = true // Saving takes memory too.
	box, err := sandbox.Attach(ctx, template, spec)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, box.Destroy()) }()
	if spec.Warm != nil {
		if err := box.Prestart(ctx, *spec.Warm); err != nil {
			return err
		}
	}
	if spec.Preload != nil {
		if err := box.Preload(ctx, *spec.Preload); err != nil {
			return err
		}
	}
	return template.save(ctx, dir)
}

// Sweep ends the sandboxes of dead processes and removes their cgroups and files.
func (b *Backend) Sweep(context.Context) error {
	return rundir.Sweep(b.config.StateDir, func(dir *rundir.Dir) error {
		return errors.Join(cgroup.DestroyRecorded(filepath.Join(dir.Path, cgroupRecord)), b.sweepDisks(dir.ID))
	})
}

// Close removes the backend's snapshots, cgroup and directory.
func (b *Backend) Close() error {
	if b.launchers != nil {
		b.launchers.close()
	}
	_ = b.agent.Close() // It is only memory.
	if err := b.cgroup.Destroy(); err != nil {
		return err // The directory stays, for a later sweep to find the cgroup by.
	}
	return b.dir.Release()
}
