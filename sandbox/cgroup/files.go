package cgroup

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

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

// OpenForStarter returns what the process starter, which is in this one's group, needs to start a child in g.
// On v2 that is the directory to start it in. On v1 a thread other than starter's first must step in, fork and step
// out: it writes "0" to each of the first half of the files, and then to each of the second. Kill and Destroy
// spare starter from now on.
func (g *Group) OpenForStarter(starter int) (Files, error) {
	if g.Unified {
		return g.open(unix.O_RDONLY, ".")
	}
	g.starter = starter
	own, err := ownGroup()
	if err != nil {
		return nil, err
	}
	in, inErr := g.OpenToJoin()
	out, outErr := own.OpenToJoin()
	files := slices.Concat(in, out)
	if err := errors.Join(inErr, outErr); err != nil {
		files.Close()
		return nil, err
	}
	return files, nil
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
