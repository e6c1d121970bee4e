// Package firecracker runs each sandbox in a new Firecracker microVM, under the
// jailer. A VM has read-only drives for its root and its layers, perhaps a disk, a vsock to the agent that is its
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
	snapshots *sandbox.Templates[sandbox.BootSnapshot]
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
		uids: uids{lockPath: filepath.Join(config.StateDir, "uids.lock"), first: config.FirstUID, count: uidCount},
	}
	b.snapshots = sandbox.NewBootSnapshots(filepath.Join(private, "snapshots"), b.makeSnapshot, config.Log)
	if err := b.prepare(); err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

func (b *Backend) prepare() (err error) {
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

// MaxLayers implements sandbox.Backend. Each layer is a drive, and a VM has interrupts for only 19 devices of all kinds.
func (*Backend) MaxLayers() int { return 10 }

// MountsLayers implements sandbox.LayerMounter.
func (*Backend) MountsLayers() {}

// Start restores a VM if its shape has a snapshot, and boots one otherwise.
func (b *Backend) Start(ctx context.Context, spec sandbox.Spec) (sandbox.Instance, error) {
	err := checkSpec(spec)
	var m *machine
	// A snapshot holds a mounted file system, so a VM with a disk of its own always boots.
	if err == nil && !b.config.NoSnapshots && !spec.Disk {
		m, err = b.clone(ctx, spec)
	}
	if err == nil && m == nil {
		m, err = b.boot(ctx, launch{spec: spec})
	}
	if err != nil {
		return nil, err
	}
	return m, nil
}

// bringUp launches a machine and has begin give it a guest, within the start timeout.
func (b *Backend) bringUp(ctx context.Context, l launch, begin func(context.Context, api) error) (*machine, error) {
	ctx, cancel := b.withStartTimeout(ctx)
	defer cancel()
	m, err := b.launch(l)
	if err != nil {
		return nil, err
	}
	api := newAPI(m.dialAPI)
	defer api.close()
	err = begin(ctx, api)
	if err == nil {
		err = m.connect(ctx)
	}
	if err != nil {
		return nil, m.fail(err)
	}
	return m, nil
}

func (b *Backend) withStartTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, b.config.StartTimeout, fmt.Errorf("no answer within %s", b.config.StartTimeout))
}

func (b *Backend) boot(ctx context.Context, l launch) (*machine, error) {
	l.files = map[string]string{kernelFile: b.config.Kernel, initramfsFile: filepath.Join(b.private, initramfsFile)}
	return b.bringUp(ctx, l, func(ctx context.Context, api api) error {
		return api.boot(ctx, l, commandLine(b.config.Console))
	})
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

// Sweep ends the VMs of dead processes, and removes their cgroups, jails and snapshots. It also removes stale copies of files.
func (b *Backend) Sweep(context.Context) error {
	return errors.Join(rundir.Sweep(b.config.StateDir, destroyGroups), b.linker.prune())
}

// Close ends any VM that is left, and removes the snapshots.
func (b *Backend) Close() error {
	if err := destroyGroups(b.dir); err != nil {
		return err // The directory stays, for a later Sweep.
	}
	return b.dir.Release()
}

func destroyGroups(dir *rundir.Dir) error {
	return cgroup.DestroyRecorded(filepath.Join(dir.Path, cgroupRecord))
}
