// Package rundir gives a process a private directory that shows whether the
// process is still alive, so that others can clear up after a crash.
package rundir

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// Dir is a directory that is locked for as long as this process holds it.
type Dir struct {
	// ID is the directory's name: short, random, in lower-case letters and digits.
	ID   string
	Path string
	lock *os.File
}

// Claim makes a new directory beneath root.
func Claim(root string) (*Dir, error) {
	if err := os.MkdirAll(root, 0o711); err != nil {
		return nil, err
	}
	// A sweep must not see the directory between its making and its locking.
	guard, err := lock(root, unix.LOCK_SH)
	if err != nil {
		return nil, err
	}
	defer guard.Close()

	id := strings.ToLower(rand.Text()[:10])
	dir := &Dir{ID: id, Path: filepath.Join(root, id)}
	if err := os.Mkdir(dir.Path, 0o711); err != nil {
		return nil, err
	}
	if dir.lock, err = lock(dir.Path, unix.LOCK_EX); err != nil {
		return nil, errors.Join(err, os.Remove(dir.Path))
	}
	return dir, nil
}

// Release removes the directory. It can be repeated.
func (d *Dir) Release() error {
	err := os.RemoveAll(d.Path)
	_ = d.lock.Close() // Nothing was written through it.
	return err
}

// Sweep finds the directories beneath root whose owners have died. It calls
// clean for each, and removes the directory if that succeeds.
func Sweep(root string, clean func(*Dir) error) error {
	abandoned, err := lockAbandoned(root)
	for _, dir := range abandoned {
		if failed := clean(dir); failed != nil {
			err = errors.Join(err, fmt.Errorf("sweep %s: %w", dir.Path, failed), dir.lock.Close())
			continue
		}
		err = errors.Join(err, dir.Release())
	}
	return err
}

func lockAbandoned(root string) ([]*Dir, error) {
	guard, err := lock(root, unix.LOCK_EX)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer guard.Close()

	entries, err := guard.ReadDir(-1)
	var abandoned []*Dir
	for _, entry := range entries {
		if !entry.IsDir() || !isID(entry.Name()) {
			continue
		}
		dir := &Dir{ID: entry.Name(), Path: filepath.Join(root, entry.Name())}
		var failed error
		if dir.lock, failed = lock(dir.Path, unix.LOCK_EX|unix.LOCK_NB); failed == nil {
			abandoned = append(abandoned, dir)
		}
	}
	return abandoned, err
}

func isID(name string) bool {
	return len(name) == 10 && strings.Trim(name, "abcdefghijklmnopqrstuvwxyz234567") == ""
}

func lock(path string, how int) (*os.File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		err = unix.Flock(int(file.Fd()), how)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("lock %s: %w", path, err), file.Close())
	}
	return file, nil
}
