package guest

import (
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"example.com/kiln/sandbox/wire"
)

// findDrives returns the drives after the root: the layers, which are read-only, and the disk or "".
func findDrives() (layers []string, disk string, err error) {
	drives, _ := filepath.Glob("/dev/vd[b-z]") // The pattern is sound.
	for _, drive := range drives {
		device, err := os.Open(drive)
		if err != nil {
			return nil, "", err
		}
		readOnly, err := unix.IoctlGetUint32(int(device.Fd()), unix.BLKROGET)
		if err := errors.Join(err, device.Close()); err != nil {
			return nil, "", err
		}
		if readOnly != 0 {
			layers = append(layers, drive)
		} else {
			disk = drive
		}
	}
	return layers, disk, nil
}

func mountDisk(drive, dir string) error {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	// Filling the inode tables in the background would make the host allocate them.
	return mountFrom(drive, "ext4", dir, unix.MS_NODEV|unix.MS_NOATIME, "nobarrier,noinit_itable")
}

// offerLayers mounts the layers and any disk in the image, where the agent will stack them.
func offerLayers(image string, layers []string, disk string) error {
	for i, drive := range layers {
		dir := image + wire.LayerDir(i)
		if err := errors.Join(os.MkdirAll(dir, 0o755), mountFrom(drive, "erofs", dir, unix.MS_RDONLY|unix.MS_NODEV, "")); err != nil {
			return err
		}
	}
	if disk == "" {
		return nil
	}
	return mountDisk(disk, image+wire.DiskDir)
}

// coverWithDisk lays an overlay on the image, whose changes go to the disk.
func coverWithDisk(image, drive string) error {
	const disk, upper, work = "/disk", "/disk/upper", "/disk/work"
	if err := mountDisk(drive, disk); err != nil {
		return err
	}
	var root unix.Stat_t
	if err := errors.Join(unix.Stat(image, &root), os.Mkdir(upper, 0o755), os.Mkdir(work, 0o700)); err != nil {
		return err
	}
	if err := os.Chown(upper, int(root.Uid), int(root.Gid)); err != nil {
		return err
	}
	// Renaming a directory of the image fails with EXDEV, as under Docker, and mv then copies it.
	// With redirect_dir its files would keep their times, and a snapshot would miss them.
	return mount("overlay", image, unix.MS_NODEV, "lowerdir="+image+",upperdir="+upper+",workdir="+work)
}
