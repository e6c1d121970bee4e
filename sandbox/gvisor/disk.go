package gvisor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"

	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/wire"
)

// describeDisk returns what gives a sandbox its disk, which the sentry keeps in one file in DiskDir.
func (b *Backend) describeDisk(spec sandbox.Spec) (mounts []specs.Mount, annotations map[string]string) {
	// runsc makes the disk's file only if it starts a gofer, and starts one only for a bind mount. This one is empty.
	gofer := specs.Mount{
		Destination: wire.SupportDir + "/.gofer", Type: "bind", Source: b.path(emptyShare), Options: []string{"bind", "ro", "nosuid", "nodev", "noexec"},
	}
	size := fmt.Sprintf("size=%d", spec.DiskBytes)
	if !spec.Layered() {
		return []specs.Mount{gofer}, map[string]string{
			"dev.gvisor.spec.rootfs.overlay": "dir=" + b.config.DiskDir,
			"dev.gvisor.spec.rootfs.options": size,
		}
	}
	// runsc's own overlay has room for no layer, so the agent makes the overlay. The annotations
	// turn this bind mount into a tmpfs that is kept in a file there. The directory itself is not shared.
	disk := specs.Mount{Destination: wire.DiskDir, Type: "bind", Source: b.namedDiskDir(), Options: []string{"bind"}}
	return []specs.Mount{gofer, disk}, map[string]string{
		"dev.gvisor.spec.mount.disk.source":  disk.Source,
		"dev.gvisor.spec.mount.disk.type":    "tmpfs",
		"dev.gvisor.spec.mount.disk.share":   "container",
		"dev.gvisor.spec.mount.disk.options": size,
	}
}

// namedDiskDir has the disks of sandboxes with layers while they start, and nothing else.
func (b *Backend) namedDiskDir() string { return filepath.Join(b.config.DiskDir, "starting") }

// diskFilePrefix and the sandbox's id name the disk of a sandbox with layers. Other disks never have a name.
const diskFilePrefix = ".gvisor.filestore."

// unlinkDisk leaves the disk's file to the sentry alone, so that it goes when the sentry does.
func (in *instance) unlinkDisk() error {
	if !in.spec.Disk || !in.spec.Layered() {
		return nil
	}
	return in.backend.removeDiskFile(diskFilePrefix + in.id)
}

// sweepDisks removes the disks that a dead backend had no time to unlink.
func (b *Backend) sweepDisks(backendID string) error {
	entries, err := os.ReadDir(b.namedDiskDir())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), diskFilePrefix+backendID+"-") {
			err = errors.Join(err, b.removeDiskFile(entry.Name()))
		}
	}
	return err
}

func (b *Backend) removeDiskFile(name string) error {
	return os.RemoveAll(filepath.Join(b.namedDiskDir(), name))
}
