package cgroup

import (
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Files are open files of cgroups, which let another process use them whatever its user and its mounts.
type Files []*os.File

// Close closes them all.
func (f Files) Close() {
	for _, file := range f {
		_ = file.Close()
	}
}

// OpenToJoin returns files by which a process of one thread joins the group: it writes "0" to each.
func (g *Group) OpenToJoin() (Files, error) {
	if g.Unified {
		return g.open(unix.O_WRONLY, "cgroup.procs")
	}
	return g.open(unix.O_WRONLY, "tasks")
}

// OpenForStarter returns what another process needs to put a child in the group. On v2 that is the directory to
// start it in, and on v1 the files to write its id to.
func (g *Group) OpenForStarter() (Files, error) {
	if g.Unified {
		return g.open(unix.O_RDONLY, ".")
	}
	return g.open(unix.O_WRONLY, "cgroup.procs")
}

func (g *Group) open(mode int, name string) (files Files, err error) {
	for _, dir := range g.distinctDirs() {
		path := filepath.Join(dir, name)
		// os.OpenFile would register it with the poller.
		fd, err := unix.Open(path, mode|unix.O_CLOEXEC, 0)
		if err != nil {
			files.Close()
			return nil, &fs.PathError{Op: "open", Path: path, Err: err}
		}
		files = append(files, os.NewFile(uintptr(fd), path))
	}
	return files, nil
}
