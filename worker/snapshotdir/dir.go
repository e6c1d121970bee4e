// Package snapshotdir keeps the bytes of snapshots on a worker's disk, in one directory for each.
//
// It knows neither what is in them nor which of them exist: Postgres says that. Several workers may share a Dir.
package snapshotdir

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Default is beside the images, since a snapshot is of no use without its image.
const Default = "/var/cache/kiln/snapshots"

// idLink is a symbolic link whose target is the store's id. Unlike a file, it is made whole or not at all.
const idLink = "id"

// Dir is the path of a store. Nothing is written there before the first snapshot, and only its owner can read it.
type Dir string

// ID returns the name by which jobs are routed to the store, or "" if it has never had a snapshot.
func (d Dir) ID() (string, error) {
	id, err := os.Readlink(d.path(idLink))
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return id, err
}

// Create makes the directory of a snapshot if it has none, and opens it as Open does.
func (d Dir) Create(snapshot string) (path string, lock io.Closer, err error) {
	if err := os.MkdirAll(filepath.Dir(filepath.Dir(string(d))), 0o755); err != nil {
		return "", nil, err
	}
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return "", nil, err
	}
	if err := os.Symlink(strings.ToLower(rand.Text()[:16]), d.path(idLink)); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", nil, err
	}
	if err := os.MkdirAll(d.path(snapshot), 0o700); err != nil {
		return "", nil, err
	}
	return d.Open(snapshot)
}

// Sync makes a new snapshot safe from a crash of the host, and returns the size of its files.
func (d Dir) Sync(snapshot string) (size int64, err error) {
	err = filepath.Walk(d.path(snapshot), func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		if !info.IsDir() {
			size += info.Size()
		}
		return syncPath(path)
	})
	return size, errors.Join(err, syncPath(string(d)), syncPath(filepath.Dir(string(d))))
}

func syncPath(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// Open returns the path of a snapshot's directory. Remove leaves it alone, in any process, until lock is closed.
func (d Dir) Open(snapshot string) (path string, lock io.Closer, err error) {
	lock, err = d.lock(snapshot, unix.LOCK_SH)
	_ = os.Chtimes(d.path(snapshot), time.Time{}, time.Now()) // If this fails, the snapshot only counts as idle sooner.
	return d.path(snapshot), lock, err
}

// IdleFor returns the time since a snapshot was last opened, or zero if it is not there.
func (d Dir) IdleFor(snapshot string) time.Duration {
	info, err := os.Stat(d.path(snapshot))
	if err != nil {
		return 0
	}
	return time.Since(info.ModTime())
}

// Remove removes a snapshot's directory, unless it is open.
func (d Dir) Remove(snapshot string) error {
	lock, err := d.lock(snapshot, unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return errors.Join(os.RemoveAll(d.path(snapshot)), lock.Close())
}

// List returns the ids of the snapshots that have a directory, whole or not.
func (d Dir) List() (snapshots []string, err error) {
	entries, err := os.ReadDir(string(d))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if entry.IsDir() {
			snapshots = append(snapshots, entry.Name())
		}
	}
	return snapshots, err
}

func (d Dir) lock(snapshot string, how int) (io.Closer, error) {
	dir, err := os.Open(d.path(snapshot))
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(dir.Fd()), how); err != nil {
		return nil, errors.Join(err, dir.Close())
	}
	return dir, nil
}

func (d Dir) path(name string) string { return filepath.Join(string(d), name) }
