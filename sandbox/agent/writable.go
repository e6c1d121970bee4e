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
	layers := filepath.Join(wire.SupportDir, ".writable")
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
		if err := makeWritable(dir, filepath.Join(layers, strconv.Itoa(i))); err != nil {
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

func makeWritable(dir, scratch string) error {
	var root, stat unix.Stat_t
	if err := unix.Stat("/", &root); err != nil {
		return err
	}
	if unix.Stat(dir, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFDIR || stat.Dev != root.Dev {
		return errors.New("the image has no such directory")
	}
	// The link keeps the caller's path, with its commas and colons, out of the mount options.
	link := filepath.Join(scratch, "lower")
	if err := errors.Join(os.Mkdir(scratch, 0o700), os.Symlink(dir, link)); err != nil {
		return err
	}
	if err := mountOverlay(dir, scratch, unix.MS_NOSUID, link); err != nil {
		return err
	}
	if stat.Mode&0o700 == 0o700 {
		return nil
	}
	return unix.Chmod(dir, stat.Mode&0o777|0o700)
}

// resolved returns a path without symbolic links, or as it is if it does not exist.
func resolved(name string) string {
	if target, err := filepath.EvalSymlinks(name); err == nil {
		return target
	}
	return name
}
