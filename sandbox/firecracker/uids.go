package firecracker

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"

	"golang.org/x/sys/unix"
)

// uids hands out a range of user ids, each to one VM at a time. Byte n of a
// file stands for the nth id and a lock on it for a claim, so that workers can
// share the range and a dead one's claims lapse.
type uids struct {
	lockPath     string
	first, count int
}

// claim returns an id that is the caller's until it closes the claim.
func (u uids) claim() (uid int, claim io.Closer, err error) {
	file, err := os.OpenFile(u.lockPath, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return 0, nil, err
	}
	start := rand.IntN(u.count) //nolint:gosec // It only spreads the search.
	for step := range u.count {
		offset := (start + step) % u.count
		err := unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK, Start: int64(offset), Len: 1})
		if err == nil {
			return u.first + offset, file, nil
		}
		if !errors.Is(err, unix.EAGAIN) {
			return 0, nil, errors.Join(fmt.Errorf("lock %s: %w", u.lockPath, err), file.Close())
		}
	}
	return 0, nil, errors.Join(fmt.Errorf("all %d user ids from %d are in use", u.count, u.first), file.Close())
}
