// Package repo sends a working directory with a job, as git sees it: without
// ignored files, with a patch applied, and after the first time only what has changed.
package repo

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"example.com/kiln/jobs"
	"example.com/kiln/jobs/archive"
)

// file is a regular file or a symbolic link. Its data is the link's target for the latter.
type file struct {
	mode fs.FileMode
	data []byte
}

// sum returns a checksum of the mode and the content.
func (f file) sum() string { return sumOf(f.mode, jobs.Digest(f.data)) }

func sumOf(mode fs.FileMode, digest string) string { return fmt.Sprintf("%o %s", mode, digest) }

// Tree is the files of a directory at one moment.
type Tree struct {
	dir   string
	files map[string]file
}

// These keep a directory that was named by mistake from filling the memory.
const (
	maxTreeBytes = 1 << 30
	maxTreeFiles = archive.MaxEntries
)

var errTooManyFiles = fmt.Errorf("there are more than %d files; add what tests do not need to .gitignore", maxTreeFiles)

// Read reads the files of dir that git tracks or would track. dir need not be a repository.
func Read(ctx context.Context, dir string) (*Tree, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	names, err := list(ctx, dir, "", maxTreeFiles)
	if err != nil {
		return nil, err
	}
	tree := &Tree{dir: dir, files: map[string]file{}}
	if err := tree.load(root, names); err != nil {
		return nil, err
	}
	if len(tree.files) == 0 {
		return nil, fmt.Errorf("%s has no files that git does not ignore", dir)
	}
	return tree, nil
}

// load reads the named files from root into the tree, and drops those that root lacks. It reads no file until it knows that all of them fit.
func (t *Tree) load(root *os.Root, names []string) error {
	for _, name := range names {
		delete(t.files, name)
	}
	var size int64
	for _, kept := range t.files {
		size += int64(len(kept.data))
	}
	modes := map[string]fs.FileMode{}
	for _, name := range names {
		info, err := root.Lstat(name)
		switch {
		case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
			continue // It is tracked, but deleted.
		case err != nil:
			return err
		case !info.Mode().IsRegular() && info.Mode().Type() != fs.ModeSymlink:
			continue
		}
		modes[name] = info.Mode()
		size += info.Size()
		if size > maxTreeBytes {
			return fmt.Errorf("with %q, the files come to more than %d MiB; add what tests do not need to .gitignore", name, maxTreeBytes>>20)
		}
	}
	if len(t.files)+len(modes) > maxTreeFiles {
		return errTooManyFiles
	}
	for name, mode := range modes {
		loaded, err := readFile(root, name, mode)
		if err != nil {
			return err
		}
		t.files[name] = loaded
	}
	return nil
}

// readFile keeps only the part of a mode that git keeps: whether the file is a link, or is executable.
func readFile(root *os.Root, name string, mode fs.FileMode) (file, error) {
	if mode.Type() == fs.ModeSymlink {
		target, err := root.Readlink(name)
		return file{mode: fs.ModeSymlink | 0o777, data: []byte(target)}, err
	}
	data, err := root.ReadFile(name)
	return file{mode: permissionsOf(mode), data: data}, err
}

func permissionsOf(mode fs.FileMode) fs.FileMode {
	if mode&0o100 != 0 {
		return 0o755
	}
	return 0o644
}
