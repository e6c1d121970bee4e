package guest

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"example.com/kiln/sandbox/wire"
)

const (
	rootDrive = "/dev/vda"
	cgroupDir = "/sys/fs/cgroup"

	noPrivileges = unix.MS_NOSUID | unix.MS_NODEV
	dataOnly     = noPrivileges | unix.MS_NOEXEC
)

func mount(kind, dir string, flags uintptr, options string) error {
	return mountFrom(kind, kind, dir, flags, options)
}

func mountFrom(source, kind, dir string, flags uintptr, options string) error {
	if err := unix.Mount(source, dir, kind, flags, options); err != nil {
		return fmt.Errorf("mount %s on %s: %w", source, dir, err)
	}
	return nil
}

// switchRoot leaves the initramfs for the image, taking only the agent along.
func switchRoot() error {
	const image = "/image"
	if err := os.Mkdir(image, 0o755); err != nil {
		return err
	}
	// Set-id bits count only in a sandbox with root: in any other, the agent sets no_new_privs.
	if err := mountFrom(rootDrive, "erofs", image, unix.MS_RDONLY|unix.MS_NODEV, ""); err != nil {
		return err
	}
	layers, disk, err := findDrives()
	if err == nil && disk != "" && len(layers) == 0 {
		err = coverWithDisk(image, disk)
	}
	if err == nil {
		err = mount("tmpfs", image+wire.SupportDir, noPrivileges, fmt.Sprintf("mode=0755,size=%d", wire.SupportBytes))
	}
	if err == nil && len(layers) > 0 {
		err = offerLayers(image, layers, disk)
	}
	if err != nil {
		return err
	}
	return errors.Join(
		mountFrom(wire.AgentDir, "", image+wire.AgentDir, unix.MS_BIND, ""),
		mountFrom(wire.AgentDir, "", image+wire.AgentDir, unix.MS_BIND|unix.MS_REMOUNT|unix.MS_RDONLY|noPrivileges, ""),
		os.Chdir(image),
		mountFrom(".", "", "/", unix.MS_MOVE, ""),
		os.NewSyscallError("chroot", unix.Chroot(".")),
		os.Chdir("/"),
	)
}

func mountKernelDirs() error {
	return errors.Join(
		mount("proc", "/proc", dataOnly, ""),
		mount("sysfs", "/sys", unix.MS_RDONLY|dataOnly, ""),
		mount("cgroup2", cgroupDir, dataOnly, ""),
	)
}

// makeDevices gives the job a /dev with no drive, console or vsock in it.
func makeDevices() error {
	defer unix.Umask(unix.Umask(0))
	errs := []error{
		mount("tmpfs", "/dev", unix.MS_NOSUID|unix.MS_NOEXEC, "mode=0755,size=64k"),
		os.Mkdir(wire.ShmDir, 0o755),
		os.Mkdir("/dev/pts", 0o755),
		mount("devpts", "/dev/pts", unix.MS_NOSUID|unix.MS_NOEXEC, "mode=0620,ptmxmode=0666"),
	}
	for name, number := range map[string]uint64{
		"null": unix.Mkdev(1, 3), "zero": unix.Mkdev(1, 5), "full": unix.Mkdev(1, 7),
		"random": unix.Mkdev(1, 8), "urandom": unix.Mkdev(1, 9), "tty": unix.Mkdev(5, 0),
	} {
		errs = append(errs, os.NewSyscallError("mknod", unix.Mknod("/dev/"+name, unix.S_IFCHR|0o666, int(number))))
	}
	for name, target := range map[string]string{
		"ptmx": "pts/ptmx", "fd": "/proc/self/fd",
		"stdin": "/proc/self/fd/0", "stdout": "/proc/self/fd/1", "stderr": "/proc/self/fd/2",
	} {
		errs = append(errs, os.Symlink(target, "/dev/"+name))
	}
	return errors.Join(errs...)
}

func mountScratch(hello wire.Hello) error {
	var errs []error
	for _, dir := range wire.TmpfsDirs(hello.Disk) {
		mode := "0755"
		if dir == wire.TempDir || dir == wire.ShmDir {
			mode = "1777"
		}
		options := fmt.Sprintf("mode=%s,uid=%d,gid=%d,size=%d", mode, wire.JobUID, wire.JobGID, hello.DiskBytes)
		errs = append(errs, mount("tmpfs", dir, noPrivileges, options))
	}
	return errors.Join(errs...)
}
