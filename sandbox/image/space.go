package image

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// fullDiskWords are how tools say that the disk is full. apt says the second before it writes anything.
var fullDiskWords = []string{syscall.ENOSPC.Error(), "you don't have enough free space"}

// blameFullDisk returns one sentence in place of err if a full disk is its likely cause.
// It must be called before the stage is removed, which frees the disk.
func (s *Store) blameFullDisk(ctx context.Context, name string, err error) error {
	if err == nil || ctx.Err() != nil || errors.As(err, new(*InvalidError)) {
		return err
	}
	// Neither sign is enough: a tool may delete what it could not finish, or report only what followed from that.
	if !saysDiskIsFull(err.Error()) && !nearlyFull(s.dir) {
		return err
	}
	return fmt.Errorf("the disk that holds %s is too full to make image %s; free some space there, or choose another place with --image-dir", s.dir, name)
}

func saysDiskIsFull(text string) bool {
	text = strings.ToLower(text)
	for _, words := range fullDiskWords {
		if strings.Contains(text, words) {
			return true
		}
	}
	return false
}

func nearlyFull(dir string) bool {
	const minFreeBytes = 1 << 20
	var stat unix.Statfs_t
	// Some file systems report no size, and a read-only one no room.
	return unix.Statfs(dir, &stat) == nil && stat.Blocks > 0 && stat.Flags&unix.ST_RDONLY == 0 && stat.Bavail*uint64(stat.Bsize) < minFreeBytes
}
