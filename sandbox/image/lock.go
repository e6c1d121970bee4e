package image

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"example.com/kiln/internal/sleep"
)

// catalogLock is held while names and roots change. No image can have this name.
const catalogLock = ".catalog"

var errLocked = errors.New("locked by another process")

// tryLock takes the lock with that name, until the file is closed.
func (s *Store) tryLock(name string) (*os.File, error) {
	if err := os.MkdirAll(filepath.Join(s.dir, locksDir), 0o755); err != nil {
		return nil, fmt.Errorf("open image directory: %w", err)
	}
	return openLocked(filepath.Join(s.dir, locksDir, name), os.O_CREATE|os.O_RDWR, unix.LOCK_EX|unix.LOCK_NB)
}

// lock is tryLock that waits. It polls, because a blocked flock cannot be cancelled.
func (s *Store) lock(ctx context.Context, name string) (*os.File, error) {
	for first := true; ; first = false {
		file, err := s.tryLock(name)
		if !errors.Is(err, errLocked) {
			return file, err
		}
		if first && name != catalogLock {
			s.log.Info("waiting for another build of the image", "image", name)
		}
		if !sleep.For(ctx, 100*time.Millisecond) {
			return nil, context.Cause(ctx)
		}
	}
}

func openLocked(path string, flag, how int) (*os.File, error) {
	file, err := os.OpenFile(path, flag, 0o600)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(file.Fd()), how); err != nil {
		_ = file.Close()
		if errors.Is(err, unix.EWOULDBLOCK) {
			return nil, errLocked
		}
		return nil, fmt.Errorf("lock %s: %w", path, err)
	}
	return file, nil
}

// pin keeps Prune, in any process, from a root until the store is closed.
func (s *Store) pin(digest string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pins[digest] != nil {
		return nil
	}
	file, err := openLocked(s.rootPath(digest), os.O_RDONLY, unix.LOCK_SH)
	if err != nil {
		return err
	}
	// Prune may have held the lock first. A count of links would not show that, as stages and jails have their own.
	locked, lockedErr := file.Stat()
	named, namedErr := os.Stat(file.Name())
	if err := errors.Join(lockedErr, namedErr); err != nil {
		return errors.Join(err, file.Close())
	}
	if !os.SameFile(locked, named) {
		return errors.Join(fs.ErrNotExist, file.Close())
	}
	s.pins[digest] = file
	return nil
}

// Prune deletes the roots that no name points at, no process uses and Keep does not protect, and what
// interrupted builds left. Every change to the store ends with it.
func (s *Store) Prune(ctx context.Context) error {
	if err := errors.Join(s.pruneRoots(ctx), s.pruneStages()); err != nil {
		return fmt.Errorf("prune images: %w", err)
	}
	return nil
}

func (s *Store) pruneRoots(ctx context.Context) error {
	catalog, err := s.lock(ctx, catalogLock)
	if err != nil {
		return err
	}
	defer catalog.Close()

	names, err := s.recordedNames()
	if err != nil {
		return err
	}
	named := map[string]bool{}
	for _, name := range names {
		info, err := s.readRecord(name)
		if err != nil && !errors.Is(err, ErrNotFound) {
			return err
		}
		named[s.rootPath(info.Digest)] = true
	}
	if err := s.markKept(named); err != nil {
		return err
	}

	var errs []error
	for _, entry := range s.entries(rootsDir) {
		path := filepath.Join(s.dir, rootsDir, entry.Name())
		if named[path] || strings.HasSuffix(path, ownedSuffix) {
			continue
		}
		if unused, err := openLocked(path, os.O_RDONLY, unix.LOCK_EX|unix.LOCK_NB); err == nil {
			errs = append(errs, os.RemoveAll(ownedPath(path)), os.Remove(path), unused.Close())
		}
	}
	return errors.Join(errs...)
}

func (s *Store) pruneStages() error {
	var errs []error
	for _, entry := range s.entries(stageDir) {
		if abandoned, err := s.tryLock(entry.Name()); err == nil {
			errs = append(errs, os.RemoveAll(filepath.Join(s.dir, stageDir, entry.Name())), abandoned.Close())
		}
	}
	return errors.Join(errs...)
}

// entries lists a part of the store, which is empty until something is put there.
func (s *Store) entries(part string) []fs.DirEntry {
	entries, _ := os.ReadDir(filepath.Join(s.dir, part))
	return entries
}
