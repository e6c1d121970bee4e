package agent

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"example.com/kiln/sandbox/wire"
)

// fingerprint changes when a file does. A directory's ignores its entries.
type fingerprint struct {
	inode        uint64
	mode         uint32
	size         int64
	mtime, ctime unix.Timespec
}

func fingerprintOf(path string) (fingerprint, error) {
	var status unix.Stat_t
	if err := unix.Lstat(path, &status); err != nil {
		return fingerprint{}, &fs.PathError{Op: "lstat", Path: path, Err: err}
	}
	if status.Mode&unix.S_IFMT == unix.S_IFDIR {
		return fingerprint{inode: status.Ino, mode: status.Mode}, nil
	}
	return fingerprint{inode: status.Ino, mode: status.Mode, size: status.Size, mtime: status.Mtim, ctime: status.Ctim}, nil
}

func (a *agent) mark() error {
	a.marked = map[string]fingerprint{}
	// Backdated, a file shows even a write within the same tick of the clock.
	past := time.Now().Add(-time.Second)
	for _, dir := range wire.ScratchDirs {
		err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if err != nil {
				return err
			}
			if a.marked[path], err = fingerprintOf(path); err != nil || !entry.Type().IsRegular() || a.marked[path].mtime.Sec < past.Unix() {
				return err
			}
			if err := os.Chtimes(path, past, past); err != nil {
				return err
			}
			a.marked[path], err = fingerprintOf(path)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// reset fails if the job has locked something away. The host then takes a new sandbox.
func (a *agent) reset() (wiped bool, err error) {
	if hasSystemVObjects() {
		return false, errors.New("shared memory, a semaphore or a queue is left")
	}
	intact := 0
	for _, dir := range wire.ScratchDirs {
		err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if err != nil {
				return err
			}
			if then, marked := a.marked[path]; marked {
				if now, err := fingerprintOf(path); err == nil && now == then {
					intact++
					return nil
				}
			}
			if path == dir {
				return errors.New(dir + " was changed")
			}
			if err := os.RemoveAll(path); err != nil || !entry.IsDir() {
				return err
			}
			return fs.SkipDir
		})
		if err != nil {
			return false, err
		}
	}
	if intact == len(a.marked) {
		return false, nil
	}
	return true, wipe()
}

// hasSystemVObjects says whether there is shared memory, a semaphore or a queue, which outlive their processes.
func hasSystemVObjects() bool {
	const shmInfo, semInfo, msgInfo = 14, 19, 12
	var segments, semaphores, queues [16]int32
	_, _, _ = unix.Syscall(unix.SYS_SHMCTL, 0, shmInfo, uintptr(unsafe.Pointer(&segments)))
	_, _, _ = unix.Syscall6(unix.SYS_SEMCTL, 0, 0, semInfo, uintptr(unsafe.Pointer(&semaphores)), 0, 0)
	_, _, _ = unix.Syscall(unix.SYS_MSGCTL, 0, msgInfo, uintptr(unsafe.Pointer(&queues)))
	// The fields used_ids, semusz and msgpool.
	return segments[0] > 0 || semaphores[7] > 0 || queues[0] > 0
}

func wipe() error {
	for _, dir := range wire.ScratchDirs {
		entries, err := os.ReadDir(dir)
		for _, entry := range entries {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
