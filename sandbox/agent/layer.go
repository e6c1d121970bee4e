package agent

import (
	"errors"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"example.com/kiln/sandbox/wire"
)

// newRoot is where the overlay of the layers is put together.
const newRoot = wire.SupportDir + "/.root"

// mountLayers replaces the root with an overlay of the shared layers, the root itself, the layers of changes and any disk.
func mountLayers(hello wire.Hello) error {
	if err := os.Mkdir(newRoot, 0o700); err != nil {
		return err
	}
	if err := mountStack(hello); err != nil {
		return err
	}
	for i := range hello.Layers {
		if err := detach(wire.LayerDir(i)); err != nil {
			return err
		}
	}
	for _, dir := range wire.TmpfsDirs(hello.Disk) {
		if err := fillScratch(dir); err != nil {
			return err
		}
	}
	for _, dir := range slices.Concat(wire.SystemDirs, wire.TmpfsDirs(hello.Disk)) {
		flags := uintptr(unix.MS_BIND | unix.MS_REC)
		if dir == wire.SupportDir {
			flags = unix.MS_BIND // Beneath it is the new root itself.
		}
		if dir == wire.ShmDir {
			continue // It came with /dev.
		}
		if err := unix.Mount(dir, newRoot+dir, "", flags, ""); err != nil {
			return os.NewSyscallError("bind "+dir, err)
		}
	}
	// The mount point is free in the new root, and takes the old one until that is detached.
	if err := unix.PivotRoot(newRoot, newRoot+newRoot); err != nil {
		return os.NewSyscallError("pivot_root", err)
	}
	return errors.Join(detach(newRoot), os.Chdir("/"))
}

// mountStack mounts the overlay on newRoot.
func mountStack(hello wire.Hello) error {
	var lower []string
	for i := range hello.Layers {
		lower = append(lower, wire.LayerDir(i))
		if i < hello.SharedLayers {
			lower[i] += "/" + wire.TreeFor(hello.Root)
		}
	}
	lower = slices.Insert(lower, hello.SharedLayers, "/")
	slices.Reverse(lower)
	if !hello.Disk {
		err := unix.Mount("overlay", newRoot, "overlay", unix.MS_RDONLY|unix.MS_NODEV, "lowerdir="+strings.Join(lower, ":"))
		return os.NewSyscallError("mount the layers", err)
	}
	// A runsc that ignored the backend's annotations would have shared a directory of the host.
	var disk unix.Statfs_t
	if err := unix.Statfs(wire.DiskDir, &disk); err != nil || disk.Type != unix.TMPFS_MAGIC && disk.Type != unix.EXT4_SUPER_MAGIC {
		return errors.Join(errors.New("the disk is not the sandbox's own"), err)
	}
	if err := mountOverlay(newRoot, wire.DiskDir, 0, lower...); err != nil {
		return err
	}
	return detach(wire.DiskDir)
}

// fillScratch lays what the layers have in a scratch directory beneath its tmpfs, so that it costs nothing until a file is changed.
func fillScratch(dir string) error {
	saved, err := os.Open(newRoot + dir)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer saved.Close()
	if names, _ := saved.Readdirnames(1); len(names) > 0 { // An empty directory gives io.EOF.
		return mountOverlay(dir, dir, unix.MS_NOSUID, saved.Name())
	}
	return copyAttributes(saved.Name(), dir)
}

func detach(dir string) error {
	return os.NewSyscallError("unmount "+dir, unix.Unmount(dir, unix.MNT_DETACH))
}
