package container

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/wire"
)

// rootFS is what a container's root is made of. The host mounts its overlays, because one that is mounted
// in a user namespace cannot mark a directory as replaced. So nothing in a container ever has the right to mount.
type rootFS struct {
	// layers has directories in imagesDir, topmost first.
	layers    []string
	writable  []string
	diskBytes int64
}

// rootFor mounts the files of the spec's image.
func (m *imageMounts) rootFor(spec sandbox.Spec) (rootFS, error) {
	top, err := m.find(spec.Image.RootFS)
	if err != nil {
		return rootFS{}, err
	}
	root := rootFS{layers: []string{top}, writable: spec.Writable, diskBytes: spec.DiskBytes}
	for _, path := range slices.Backward(spec.Image.Layers) {
		layer, err := m.find(path)
		if err != nil {
			return rootFS{}, err
		}
		// An overlay takes a directory only once, and the upper of two hides all of the lower.
		if tree := filepath.Join(layer, wire.JobTree); !slices.Contains(root.layers, tree) {
			root.layers = append(root.layers, tree)
		}
	}
	return root, nil
}

// path is where crun finds the root after assemble.
func (r rootFS) path() string {
	if len(r.layers) > 1 {
		return privatePath(stackDir)
	}
	return privatePath(imagesDir, r.layers[0])
}

// assemble must run in namespace.do. If the root needs overlays, it moves the thread to a copy of the namespace that has them.
func (r rootFS) assemble() error {
	if len(r.layers) == 1 && len(r.writable) == 0 {
		return nil
	}
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return os.NewSyscallError("unshare", err)
	}
	if len(r.layers) > 1 {
		// Relative paths keep the options within the page that they may take.
		if err := unix.Chdir(privatePath(imagesDir)); err != nil {
			return os.NewSyscallError("chdir", err)
		}
		if err := unix.Mount("overlay", r.path(), "overlay", unix.MS_RDONLY|noPrivileges, "lowerdir="+strings.Join(r.layers, ":")); err != nil {
			return os.NewSyscallError("mount the layers", err)
		}
	}
	return r.mountWritable()
}

const noPrivileges = unix.MS_NOSUID | unix.MS_NODEV

// mountWritable lays an overlay on each writable directory. Their changes share one tmpfs of the disk limit.
func (r rootFS) mountWritable() error {
	dirs, err := r.resolveWritable()
	if err != nil || len(dirs) == 0 {
		return err
	}
	if err := unix.Mount("tmpfs", privatePath(changesDir), "tmpfs", noPrivileges, fmt.Sprintf("mode=0700,size=%d", r.diskBytes)); err != nil {
		return os.NewSyscallError("mount tmpfs", err)
	}
	for i, dir := range dirs {
		if err := overlay(dir, privatePath(changesDir, strconv.Itoa(i))); err != nil {
			return fmt.Errorf("make %q writable: %w", strings.TrimPrefix(dir, r.path()), err)
		}
	}
	return nil
}

// resolveWritable returns the writable directories as paths without links, but for those that lie in another.
func (r rootFS) resolveWritable() (outermost []string, err error) {
	root, err := os.Open(r.path())
	if err != nil {
		return nil, err
	}
	defer root.Close()
	var dirs []string
	for _, dir := range r.writable {
		// The image's links are the job's, so the kernel is told to follow them only within the image.
		how := &unix.OpenHow{Flags: unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT}
		fd, err := unix.Openat2(int(root.Fd()), dir, how)
		for errors.Is(err, unix.EAGAIN) { // Any mount or rename on the host interrupts the look-up of "..".
			fd, err = unix.Openat2(int(root.Fd()), dir, how)
		}
		if err != nil {
			return nil, &sandbox.RefusedError{Reason: wire.WritableRefusal + dir + ": the image has no such directory"}
		}
		resolved, err := os.Readlink("/proc/thread-self/fd/" + strconv.Itoa(fd))
		if err := errors.Join(err, unix.Close(fd)); err != nil {
			return nil, err
		}
		dirs = append(dirs, resolved)
	}
	for _, dir := range slices.Sorted(slices.Values(dirs)) {
		if !slices.ContainsFunc(outermost, func(outer string) bool { return strings.HasPrefix(dir+"/", outer+"/") }) {
			outermost = append(outermost, dir)
		}
	}
	return outermost, nil
}

// overlay makes dir writable, and keeps its changes in scratch, a new directory.
func overlay(dir, scratch string) error {
	var status unix.Stat_t
	if err := unix.Stat(dir, &status); err != nil {
		return os.NewSyscallError("stat", err)
	}
	lower, upper, work := filepath.Join(scratch, "lower"), filepath.Join(scratch, "upper"), filepath.Join(scratch, "work")
	err := errors.Join(
		os.MkdirAll(work, 0o700),
		// The link keeps the job's path, with its commas and colons, out of the mount options.
		os.Symlink(dir, lower),
		// The overlay's own directory has the attributes of this one.
		unix.Mkdir(upper, 0),
		unix.Chown(upper, int(status.Uid), int(status.Gid)),
		unix.Chmod(upper, status.Mode&^unix.S_IFMT|0o700),
		unix.UtimesNano(upper, []unix.Timespec{status.Mtim, status.Mtim}),
	)
	if err != nil {
		return err
	}
	return os.NewSyscallError("mount an overlay", unix.Mount("overlay", dir, "overlay", noPrivileges, "lowerdir="+lower+",upperdir="+upper+",workdir="+work))
}
