package agent

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// mountOverlay mounts the lower directories, topmost first, on target. Its changes go to a new directory in scratch.
func mountOverlay(target, scratch string, flags uintptr, lower ...string) error {
	upper, work := filepath.Join(scratch, "upper"), filepath.Join(scratch, "work")
	if err := errors.Join(os.Mkdir(upper, 0o700), os.Mkdir(work, 0o700), copyAttributes(lower[0], upper)); err != nil {
		return err
	}
	options := "lowerdir=" + strings.Join(lower, ":") + ",upperdir=" + upper + ",workdir=" + work
	return os.NewSyscallError("mount an overlay on "+target, unix.Mount("overlay", target, "overlay", flags|unix.MS_NODEV, options))
}

// copyAttributes gives a directory the owner, mode and time of another.
func copyAttributes(from, to string) error {
	var stat unix.Stat_t
	if err := unix.Stat(from, &stat); err != nil {
		return os.NewSyscallError("stat "+from, err)
	}
	return errors.Join(
		os.Chown(to, int(stat.Uid), int(stat.Gid)),
		unix.Chmod(to, stat.Mode&^unix.S_IFMT),
		unix.UtimesNano(to, slices.Repeat([]unix.Timespec{stat.Mtim}, 2)),
	)
}
