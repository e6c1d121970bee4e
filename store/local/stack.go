// Package local runs a private Postgres and Redis in a data directory.
//
// They listen on Unix sockets that only the directory's owner can reach, come
// back by themselves if they crash, and end when this process does, however it ends.
package local

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"syscall"

	"golang.org/x/sync/errgroup"
)

// Stack is a running Postgres and Redis.
type Stack struct {
	Postgres *Postgres
	Redis    *Redis
	lock     *os.File
}

var errInUse = errors.New("another kiln is using the data directory")

// Start starts both servers in dir, which it creates if need be, and returns once they answer.
func Start(ctx context.Context, dir string) (*Stack, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("data directory: %w", err)
	}
	lock, err := tryLock(filepath.Join(dir, "lock"))
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return nil, fmt.Errorf("%w %s; stop it, or choose another with --data-dir", errInUse, dir)
	} else if err != nil {
		return nil, fmt.Errorf("data directory: %w", err)
	}

	stack := &Stack{lock: lock}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		stack.Postgres, err = StartPostgres(ctx, filepath.Join(dir, "postgres"))
		return err
	})
	group.Go(func() (err error) {
		stack.Redis, err = StartRedis(ctx, filepath.Join(dir, "redis"))
		return err
	})
	if err := group.Wait(); err != nil {
		return nil, errors.Join(err, stack.Close())
	}
	return stack, nil
}

// Close stops both servers cleanly and frees the directory for another start.
func (s *Stack) Close() error {
	var group errgroup.Group
	if s.Postgres != nil {
		group.Go(s.Postgres.Close)
	}
	if s.Redis != nil {
		group.Go(s.Redis.Close)
	}
	return errors.Join(group.Wait(), s.lock.Close())
}

func tryLock(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDONLY|syscall.O_NOFOLLOW, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// maxSocketDir leaves space for a socket's name within the kernel's 108 bytes.
const maxSocketDir = 90

// plainPath matches what needs no escaping in a URL or a shell.
var plainPath = regexp.MustCompile(`^[\w./-]+$`)

// socketDir returns a path by which clients can reach sockets in dir: dir
// itself, or a link to it whose name is the same at every start.
func socketDir(dir string) (string, error) {
	if len(dir) <= maxSocketDir && plainPath.MatchString(dir) {
		return dir, nil
	}
	links := fmt.Sprintf("/tmp/kiln-sockets-%d", os.Geteuid())
	if err := os.Mkdir(links, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	var stat syscall.Stat_t
	if err := syscall.Lstat(links, &stat); err != nil || int(stat.Uid) != os.Geteuid() || stat.Mode != syscall.S_IFDIR|0o700 {
		return "", fmt.Errorf("%s is not a private directory of this user: remove it, or choose a shorter data directory", links)
	}
	sum := sha256.Sum256([]byte(dir))
	link := fmt.Sprintf("%s/%x", links, sum[:8])
	if err := os.Symlink(dir, link); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	return link, nil
}
