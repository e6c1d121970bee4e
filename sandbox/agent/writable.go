package agent

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"

	"example.com/kiln/sandbox/wire"
)

// mountWritable lays an overlay on each writable directory. Their changes share one tmpfs of the disk limit.
func mountWritable(hello wire.Hello) error {
	if len(hello.Writable) == 0 {
		return nil
	}
	layers := filepath.Join(wire.SupportDir, ".layers")
	if err := os.Mkdir(layers, 0o700); err != nil {
		return err
	}
	if err := unix.Mount("tmpfs", layers, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=0700,size="+strconv.FormatInt(hello.DiskBytes, 10)); err != nil {
		return os.NewSyscallError("mount tmpfs", err)
	}
	// Docker mounts its own of these. Beneath an overlay on /etc they would be root's, or empty.
	covering := map[string][]byte{}
	for _, name := range []string{"/etc/hosts", "/etc/hostname", "/etc/resolv.conf"} {
		covering[name], _ = os.ReadFile(name) // Every image has them.
	}
	for i, dir := range hello.Writable {
		if err := mountOverlay(dir, filepath.Join(layers, strconv.Itoa(i))); err != nil {
			return fmt.Errorf("%s%s: %w", wire.WritableRefusal, dir, err)
		}
	}
	for name, text := range covering {
		var stat unix.Stat_t
		if hello.Root || unix.Lstat(name, &stat) != nil || stat.Uid == wire.JobUID {
			continue // It is the image's own.
		}
		if err := os.Remove(name); err != nil {
			continue // It is not beneath an overlay.
		}
		if err := errors.Join(os.WriteFile(name, text, 0o644), os.Chown(name, wire.JobUID, wire.JobGID)); err != nil {
			return err
		}
	}
	return nil
}

func mountOverlay(dir, layer string) error {
	var root, lower unix.Stat_t
	if err := unix.Stat("/", &root); err != nil {
		return err
	}
	if unix.Stat(dir, &lower) != nil || lower.Mode&unix.S_IFMT != unix.S_IFDIR || lower.Dev != root.Dev {
		return errors.New("the image has no such directory")
	}
	upper, work, link := filepath.Join(layer, "upper"), filepath.Join(layer, "work"), filepath.Join(layer, "lower")
	if err := errors.Join(
		os.MkdirAll(upper, 0o700),
		os.Mkdir(work, 0o700),
		// The link keeps the caller's path, with its commas and colons, out of the mount options.
		os.Symlink(dir, link),
		os.Chown(upper, int(lower.Uid), int(lower.Gid)),
		unix.Chmod(upper, lower.Mode&0o777|0o700),
	); err != nil {
		return err
	}
	return unix.Mount("overlay", dir, "overlay", unix.MS_NOSUID|unix.MS_NODEV, "lowerdir="+link+",upperdir="+upper+",workdir="+work)
}
