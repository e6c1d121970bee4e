// Package firecracker runs each sandbox in a new Firecracker microVM, under the
// jailer. A VM has a read-only root drive, a vsock to the agent that is its
// init, and no network card. VMs of the shapes in demand start from snapshots.
package firecracker

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/agent/guest"
	"example.com/kiln/sandbox/cgroup"
	"example.com/kiln/sandbox/rundir"
	"example.com/kiln/sandbox/wire"
)

// cgroupRecord is the file in a backend's directory that names its cgroup.
const cgroupRecord = "cgroup.json"

// Backend makes microVMs. It is safe for concurrent use.
type Backend struct {
	config Config
	dir    *rundir.Dir
	// private holds the jails, the snapshots and the initramfs. Only root can enter it.
	private   string
	groups    *cgroup.Group
	uids      uids
	linker    linker
	snapshots *snapshots
	launches  atomic.Uint64
}

// New checks that the host has all the parts. Only a Start shows that its KVM can run a guest.
func New(config Config) (*Backend, error) {
	config, err := config.resolve()
	if err != nil {
		return nil, err
	}
	dir, err := rundir.Claim(config.StateDir)
	if err != nil {
		return nil, err
	}
	private := filepath.Join(dir.Path, "private")
	b := &Backend{
		config: config, dir: dir, private: private, linker: linker{dir: private},
		uids:      uids{lockPath: filepath.Join(config.StateDir, "uids.lock"), first: config.FirstUID, count: uidCount},
		snapshots: newSnapshots(config.Snapshots, config.Log),
	}
	if err := b.furnish(); err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

func (b *Backend) furnish() (err error) {
	if err := checkJailDir(b.config.StateDir); err != nil {
		return err
	}
	if err := os.Mkdir(b.private, 0o700); err != nil {
		return err
	}
	if err := writeInitramfs(filepath.Join(b.private, initramfsFile), b.config.Agent); err != nil {
		return err
	}
	b.groups, err = cgroup.NewParent("kiln-"+b.dir.ID, filepath.Join(b.dir.Path, cgroupRecord))
	return err
}

// Name is "firecracker".
func (b *Backend) Name() string { return "firecracker" }

// Start restores a VM if its shape has a snapshot, and boots one otherwise.
func (b *Backend) Start(ctx context.Context, spec sandbox.Spec) (sandbox.Instance, error) {
	shape, err := b.shapeOf(spec)
	if err != nil {
		return nil, err
	}
	build := func(ctx context.Context) (string, error) { return b.makeSnapshot(ctx, spec.Image, shape.size) }
	if dir, found := b.snapshots.find(shape, build); found {
		m, err := b.restore(ctx, spec, shape.size, dir)
		if err == nil {
			return m, nil
		}
		if ctx.Err() != nil {
			return nil, err
		}
		b.config.Log.Warn("cannot restore a snapshot, so this microVM boots cold", "image", spec.Image.String(), "error", err)
		b.snapshots.discard(shape, dir)
	}
	m, err := b.boot(ctx, spec.Image, launch{size: shape.size, cpus: spec.CPUs})
	if err != nil {
		return nil, err
	}
	return m, nil
}

func (b *Backend) shapeOf(spec sandbox.Spec) (shape, error) {
	size, sizeErr := sizeFor(spec)
	firecracker, firecrackerErr := editionOf(b.config.Firecracker)
	kernel, kernelErr := editionOf(b.config.Kernel)
	return shape{software: software{firecracker, kernel}, imageDigest: spec.Image.Digest, size: size},
		errors.Join(sizeErr, firecrackerErr, kernelErr)
}

// bringUp launches a machine and has begin give it a guest, within the start timeout.
func (b *Backend) bringUp(ctx context.Context, l launch, begin func(context.Context, api) error) (*machine, error) {
	ctx, cancel := b.bound(ctx)
	defer cancel()
	m, err := b.launch(l)
	if err != nil {
		return nil, err
	}
	api := newAPI(m.dialAPI)
	defer api.close()
	if err = begin(ctx, api); err == nil {
		err = m.connect(ctx)
	}
	if err != nil {
		return nil, m.fail(err)
	}
	return m, nil
}

func (b *Backend) bound(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, b.config.StartTimeout, fmt.Errorf("no answer within %s", b.config.StartTimeout))
}

func (b *Backend) boot(ctx context.Context, image sandbox.Image, l launch) (*machine, error) {
	l.files = map[string]string{driveFile: image.RootFS, kernelFile: b.config.Kernel, initramfsFile: filepath.Join(b.private, initramfsFile)}
	return b.bringUp(ctx, l, func(ctx context.Context, api api) error {
		return api.boot(ctx, l.size, commandLine(b.config.Console), l.template)
	})
}

func (b *Backend) restore(ctx context.Context, spec sandbox.Spec, size size, dir string) (*machine, error) {
	files := map[string]string{driveFile: spec.Image.RootFS, stateFile: filepath.Join(dir, stateFile), memoryFile: filepath.Join(dir, memoryFile)}
	return b.bringUp(ctx, launch{size: size, cpus: spec.CPUs, files: files}, func(ctx context.Context, api api) error {
		return api.restore(ctx)
	})
}

// makeSnapshot saves a VM whose agent is ready and has heard nothing: no seed, no limits, no job.
func (b *Backend) makeSnapshot(ctx context.Context, image sandbox.Image, size size) (dir string, err error) {
	m, err := b.boot(ctx, image, launch{size: size, cpus: float64(size.vcpus), template: true})
	if err != nil {
		return "", err
	}
	ctx, cancel := b.bound(ctx)
	defer cancel()
	api := newAPI(m.dialAPI)
	defer api.close()
	// The snapshot resets the connection, after which the agent awaits another.
	if err := errors.Join(api.save(ctx), m.kill()); err != nil {
		return "", m.fail(err)
	}

	if dir, err = os.MkdirTemp(b.private, "snapshot-"); err != nil {
		return "", m.fail(err)
	}
	for _, name := range []string{stateFile, memoryFile} {
		// The template's user id will be another VM's, which must not be able to change them.
		path := filepath.Join(dir, name)
		err = errors.Join(err, os.Rename(filepath.Join(m.root, name), path), os.Chown(path, 0, 0), os.Chmod(path, sharedMode))
	}
	if err = errors.Join(err, m.Destroy()); err != nil {
		return "", errors.Join(err, os.RemoveAll(dir))
	}
	return dir, nil
}

// commandLine is the guest kernel's. When init exits the kernel panics and resets, which ends Firecracker.
func commandLine(console bool, extra ...string) string {
	words := []string{"reboot=k", "panic=-1", "pci=off", "swiotlb=noforce", "quiet", "rdinit=" + wire.AgentPath}
	if console {
		words = append(words, "console=ttyS0")
	} else {
		words = append(words, "8250.nr_uarts=0")
	}
	return strings.Join(append(words, extra...), " ") + " -- " + guest.Flag
}

// Sweep ends the VMs of dead processes, and removes their cgroups, jails and snapshots.
func (b *Backend) Sweep(context.Context) error { return rundir.Sweep(b.config.StateDir, destroyGroups) }

// Close ends any VM that is left, and removes the snapshots.
func (b *Backend) Close() error {
	b.snapshots.close()
	if err := destroyGroups(b.dir); err != nil {
		return err // The directory stays, for a later Sweep.
	}
	return b.dir.Release()
}

func destroyGroups(dir *rundir.Dir) error {
	return cgroup.DestroyRecorded(filepath.Join(dir.Path, cgroupRecord))
}
