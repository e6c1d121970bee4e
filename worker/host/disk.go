package host

import (
	"errors"
	"fmt"
	"io/fs"
	"math/bits"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"example.com/kiln/sandbox/rundir"
)

// DiskCapacity returns what a worker may give to the disks of jobs, if it keeps them in dir: at most nine
// tenths of the free space. The figure is rounded down, so that similar workers come to share a route.
func DiskCapacity(dir string) (int64, error) {
	var stats unix.Statfs_t
	err := unix.Statfs(dir, &stats)
	if errors.Is(err, fs.ErrNotExist) && filepath.Dir(dir) != dir {
		return DiskCapacity(filepath.Dir(dir))
	}
	if err != nil {
		return 0, &os.PathError{Op: "statfs", Path: dir, Err: err}
	}
	const keptBits = 4
	usable := stats.Bavail * uint64(stats.Bsize) / 10 * 9
	dropped := max(bits.Len64(usable)-keptBits, 0)
	return int64(usable >> dropped << dropped), nil
}

// pausedRoot has a directory for each worker on the host, with the files of its paused sandboxes.
func (h *Host) pausedRoot() string { return filepath.Join(h.DiskDir, "paused") }

// claimPauseDir makes this worker's directory for paused sandboxes. The path is empty if the worker pauses none.
func (h *Host) claimPauseDir() (path string, release func(), err error) {
	if h.DiskDir == "" || h.Overcommit <= 1 {
		return "", func() {}, nil
	}
	dir, err := rundir.Claim(h.pausedRoot())
	if err != nil {
		return "", nil, fmt.Errorf("--disk-dir: %w", err)
	}
	return dir.Path, func() {
		if err := dir.Release(); err != nil {
			h.Log.Warn("cannot remove the directory of paused sandboxes", "error", err)
		}
	}, nil
}

// sweepPaused removes the paused sandboxes of workers that died on this host.
func (h *Host) sweepPaused() error {
	if h.DiskDir == "" {
		return nil
	}
	return rundir.Sweep(h.pausedRoot(), func(*rundir.Dir) error { return nil })
}
