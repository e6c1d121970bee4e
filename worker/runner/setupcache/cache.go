// Package setupcache keeps on a worker's disk what jobs' set-up commands wrote.
// It is only a cache: any entry may be deleted at any time. Entries are never
// unpacked on the host. Several processes may share one directory.
package setupcache

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

// The defaults of a worker.
const (
	DefaultDir      = "/var/cache/kiln/setups"
	DefaultMaxBytes = 10 << 30
)

// Cache is a directory of entries, the least recently used of which go when it passes its size.
type Cache struct {
	dir      string
	maxBytes int64

	mu sync.Mutex
	// making holds a channel for each key that is being made, closed when that ends.
	making map[string]chan struct{}
}

// New returns the cache in dir, which is made when it is first needed. Zero arguments take the defaults.
func New(dir string, maxBytes int64) *Cache {
	return &Cache{dir: cmp.Or(dir, DefaultDir), maxBytes: cmp.Or(maxBytes, DefaultMaxBytes), making: map[string]chan struct{}{}}
}

// The extension names the format. Files of any other age out.
const extension = ".v1"

// Get returns the entry for key, which must be fit for a file's name. If there
// is none, it calls write to make one, while other callers with that key wait.
// With an empty key or a nil cache, the entry is made and not kept.
func (c *Cache) Get(ctx context.Context, key string, write func(*Writer) error) (entry *Entry, cached bool, err error) {
	dir := os.TempDir()
	if c != nil {
		// Entries are tenants' data.
		if dir, err = c.dir, os.MkdirAll(c.dir, 0o700); err != nil {
			return nil, false, err
		}
	}
	if c == nil || key == "" {
		entry, err := create(dir, "", write)
		return entry, false, err
	}

	release, err := c.claim(ctx, key)
	if err != nil {
		return nil, false, err
	}
	defer release()
	path := filepath.Join(dir, key+extension)
	if file, err := os.Open(path); err == nil {
		_ = os.Chtimes(path, time.Time{}, time.Now()) // At worst it goes sooner.
		return &Entry{file: file}, true, nil
	}
	if entry, err = create(dir, path, write); err != nil {
		return nil, false, err
	}
	if err := c.trim(); err != nil {
		entry.Close()
		return nil, false, err
	}
	return entry, false, nil
}

func (c *Cache) claim(ctx context.Context, key string) (release func(), err error) {
	for {
		c.mu.Lock()
		other, busy := c.making[key]
		if !busy {
			done := make(chan struct{})
			c.making[key] = done
			c.mu.Unlock()
			return func() {
				c.mu.Lock()
				defer c.mu.Unlock()
				delete(c.making, key)
				close(done)
			}, nil
		}
		c.mu.Unlock()
		select {
		case <-other:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// trim deletes entries, oldest first, until the rest fit. An open entry stays readable.
func (c *Cache) trim() error {
	entries, err := os.ReadDir(c.dir)
	if err != nil {
		return err
	}
	var files []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() && strings.Contains(entry.Name(), ".v") {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	room := c.maxBytes
	for _, file := range files {
		if file.Size() <= room {
			room -= file.Size()
		} else if err := os.Remove(filepath.Join(c.dir, file.Name())); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
