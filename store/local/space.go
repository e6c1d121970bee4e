package local

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// walSegmentBytes is the most that Postgres asks of the disk at once. With less free, it may exit without sending its clients an error.
const walSegmentBytes = 16 << 20

// BlameFullDisk returns one sentence in place of err if the disk that holds dir
// is the likely cause. Otherwise it returns err.
func BlameFullDisk(dir string, err error) error {
	if err == nil || errors.Is(err, context.Canceled) || errors.Is(err, errInUse) {
		return err
	}
	// The servers report a full disk only as text, and may have freed some space since, so either sign is enough.
	if !strings.Contains(strings.ToLower(err.Error()), syscall.ENOSPC.Error()) && !nearlyFull(dir) {
		return err
	}
	return fmt.Errorf("the disk that holds %s is full; free some space there, or choose another directory", dir)
}

func nearlyFull(dir string) bool {
	var stat unix.Statfs_t
	for unix.Statfs(dir, &stat) != nil && dir != filepath.Dir(dir) {
		dir = filepath.Dir(dir)
	}
	// File systems such as /proc have no size.
	return stat.Blocks > 0 && stat.Flags&unix.ST_RDONLY == 0 && stat.Bavail*uint64(stat.Bsize) < walSegmentBytes
}
