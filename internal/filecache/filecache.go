// Package filecache keeps files in a directory, and deletes the least recently used past a size.
// A file that any process has open through the cache is never deleted.
package filecache

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Cache is a directory that only its owner may enter. It is made when it is first needed.
type Cache struct {
	Dir      string
	MaxBytes int64
	// Cached, if set, says which of the directory's files belong to the cache. The others are left alone.
	Cached func(name string) bool
}

// File is an open file of the cache. It stays at Path until it is closed.
type File struct {
	*os.File
	Path string
}

// Open opens a file by its name or by an alias. Its error may be fs.ErrNotExist.
func (c Cache) Open(name string) (File, error) {
	if target, err := os.Readlink(filepath.Join(c.Dir, name)); err == nil {
		name = target
	}
	path := filepath.Join(c.Dir, name)
	file, err := os.Open(path)
	if err != nil {
		return File{}, err
	}
	// Trim may have held the lock first.
	if err := errors.Join(unix.Flock(int(file.Fd()), unix.LOCK_SH), checkNamed(file)); err != nil {
		return File{}, errors.Join(err, file.Close())
	}
	return File{file, path}, nil
}

// Close ends a use of the file.
func (f File) Close() error {
	_ = os.Chtimes(f.Path, time.Now(), time.Time{}) // If this fails, the file is only deleted sooner.
	return f.File.Close()
}

// checkNamed returns fs.ErrNotExist unless the file still has the name by which it was opened.
func checkNamed(file *os.File) error {
	opened, openedErr := file.Stat()
	named, namedErr := os.Stat(file.Name())
	if err := errors.Join(openedErr, namedErr); err != nil || os.SameFile(opened, named) {
		return err
	}
	return fs.ErrNotExist
}

// Create returns a file with no name, so that a crash leaves nothing behind. Publish gives it one.
func (c Cache) Create() (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(c.Dir), 0o755); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(c.Dir, 0o700); err != nil {
		return nil, err
	}
	return os.OpenFile(c.Dir, os.O_RDWR|unix.O_TMPFILE, 0o600)
}

// Publish names a file from Create once that is on disk, and opens it. If the name is taken, it opens
// the file that has it. The caller still closes created.
func (c Cache) Publish(created *os.File, name string) (File, error) {
	// A microVM's user reads it through a hard link. The directory keeps others out.
	if err := errors.Join(created.Chmod(0o644), created.Sync(), unix.Flock(int(created.Fd()), unix.LOCK_SH)); err != nil {
		return File{}, err
	}
	path := filepath.Join(c.Dir, name)
	for {
		err := unix.Linkat(unix.AT_FDCWD, fmt.Sprintf("/proc/self/fd/%d", created.Fd()), unix.AT_FDCWD, path, unix.AT_SYMLINK_FOLLOW)
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return File{}, &fs.PathError{Op: "link", Path: path, Err: err}
		}
		file, openErr := c.Open(name)
		if err == nil || !errors.Is(openErr, fs.ErrNotExist) {
			return file, openErr
		}
	}
}

// Alias gives a file another name, for as long as the file is in the cache.
func (c Cache) Alias(alias, name string) error {
	path := filepath.Join(c.Dir, alias)
	if target, _ := os.Readlink(path); target == name {
		return nil
	}
	_ = os.Remove(path) // Symlink reports why it is still there.
	if err := os.Symlink(name, path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// Has says whether a file is there now. That is no use of it.
func (c Cache) Has(name string) bool {
	_, err := os.Stat(filepath.Join(c.Dir, name))
	return err == nil
}

// Trim deletes files, least recently used first, until the rest fit. It leaves those that are open, or named in keep.
func (c Cache) Trim(keep map[string]bool) error {
	entries, err := os.ReadDir(c.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var files []fs.FileInfo
	var total int64
	for _, entry := range entries {
		if c.Cached != nil && !c.Cached(entry.Name()) {
			continue
		}
		info, infoErr := entry.Info()
		switch {
		case infoErr != nil:
		case info.Mode().IsRegular() && info.Size() > c.MaxBytes && !keep[info.Name()]:
			// It can never fit, so it pushes nothing else out.
			_, removeErr := removeUnused(filepath.Join(c.Dir, info.Name()))
			err = errors.Join(err, removeErr)
		case info.Mode().IsRegular():
			files, total = append(files, info), total+info.Size()
		case info.Mode().Type() == fs.ModeSymlink && !c.Has(entry.Name()):
			_ = os.Remove(filepath.Join(c.Dir, entry.Name())) // The next Trim tries again.
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return lastUse(a).Compare(lastUse(b)) })
	for _, file := range files {
		if total <= c.MaxBytes || err != nil {
			break
		}
		var gone bool
		if !keep[file.Name()] {
			gone, err = removeUnused(filepath.Join(c.Dir, file.Name()))
		}
		if gone {
			total -= file.Size()
		}
	}
	return err
}

func lastUse(info fs.FileInfo) time.Time { return time.Unix(info.Sys().(*syscall.Stat_t).Atim.Unix()) }

func removeUnused(path string) (gone bool, err error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return true, nil
	}
	if err != nil {
		return false, err
	}
	defer file.Close()
	if unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB) != nil || checkNamed(file) != nil {
		return false, nil
	}
	return true, os.Remove(path)
}
