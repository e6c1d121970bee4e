package agent

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"example.com/kiln/sandbox/wire"
)

// A layer has saved changes at wire.LayerDir. The agent lays it beneath each place that the job can write, so
// that it costs nothing until a file is used.

// mountLayeredRoot replaces the root with an overlay of the disk, the layer and the image.
func mountLayeredRoot() error {
	// A runsc that ignored the backend's annotations would have shared a directory of the host.
	var disk unix.Statfs_t
	if err := unix.Statfs(wire.DiskDir, &disk); err != nil || disk.Type != unix.TMPFS_MAGIC {
		return errors.Join(errors.New("the disk is not gVisor's own"), err)
	}
	const newRoot = wire.WorkDir // Any directory of the image would do.
	if err := mountOverlay(newRoot, wire.DiskDir, 0, wire.LayerDir, "/"); err != nil {
		return err
	}
	if err := unix.Unmount(wire.DiskDir, unix.MNT_DETACH); err != nil {
		return os.NewSyscallError("unmount "+wire.DiskDir, err)
	}
	for _, dir := range systemDirs {
		if err := os.MkdirAll(newRoot+dir, 0o755); err != nil {
			return err
		}
		if err := unix.Mount(dir, newRoot+dir, "", unix.MS_BIND|unix.MS_REC, ""); err != nil {
			return os.NewSyscallError("bind "+dir, err)
		}
	}
	// The disk's mount point is free now, and takes the old root until that is detached.
	if err := unix.PivotRoot(newRoot, newRoot+wire.DiskDir); err != nil {
		return os.NewSyscallError("pivot_root", err)
	}
	if err := unix.Unmount(wire.DiskDir, unix.MNT_DETACH); err != nil {
		return os.NewSyscallError("unmount the old root", err)
	}
	return os.Chdir("/")
}

// mountLayerOnScratch lays the layer beneath each scratch directory that is a tmpfs, and then puts it out of sight.
func mountLayerOnScratch(hello wire.Hello) error {
	for _, dir := range wire.TmpfsDirs(hello.Disk) {
		saved := wire.LayerDir + dir
		empty, err := isEmptyDir(saved)
		if err != nil {
			return err
		}
		if empty {
			err = copyAttributes(saved, dir)
		} else {
			err = mountOverlay(dir, dir, unix.MS_NOSUID, saved)
		}
		if err != nil {
			return err
		}
	}
	return os.NewSyscallError("unmount "+wire.LayerDir, unix.Unmount(wire.LayerDir, unix.MNT_DETACH))
}

func isEmptyDir(name string) (bool, error) {
	dir, err := os.Open(name)
	if err != nil {
		return false, err
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(1) // An empty directory gives io.EOF.
	return len(names) == 0, nil
}
