// Package setupcache keeps on a worker's disk what jobs' set-up commands wrote.
// It is only a cache: any entry may be deleted at any time. Entries are never
// unpacked on the host. Several processes may share one directory.
package setupcache

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// The defaults of a worker.
const (
	DefaultDir      = "/var/cache/kiln/setups"
	DefaultMaxBytes = 10 << 30
)

// Cache is a directory of entries. When it passes its size, the least recently used are deleted.
type Cache struct {
	dir      string
	maxBytes int64
}

// New returns the cache in dir, which is made when it is first needed. Zero arguments take the defaults.
func New(dir string, maxBytes int64) *Cache {
	return &Cache{dir: cmp.Or(dir, DefaultDir), maxBytes: cmp.Or(maxBytes, DefaultMaxBytes)}
}

// extension names the format of an entry. Files of other formats are never opened, and so are deleted in time.
const extension = ".v2"

func (c *Cache) path(key string) string { return filepath.Join(c.dir, key+extension) }

// Open returns the entry for key, which must be a valid file name, or nil if there is none.
func (c *Cache) Open(key string) *Entry {
	entry, err := open(c.path(key))
	if err != nil {
		return nil
	}
	_ = os.Chtimes(c.path(key), time.Time{}, time.Now()) // If this fails, the entry is only deleted sooner.
	return entry
}

// Get is like Open, but it calls write to make an entry that is missing.
// With an empty key or a nil cache, the entry is made and not kept.
func (c *Cache) Get(key string, write func(*Writer) error) (entry *Entry, cached bool, err error) {
	dir := os.TempDir()
	if c != nil {
		dir = c.dir
		// Entries are tenants' data, so only the worker's user may read them.
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, false, err
		}
	}
	if c == nil || key == "" {
		entry, err := create(dir, "", write)
		return entry, false, err
	}

	if entry := c.Open(key); entry != nil {
		return entry, true, nil
	}
	entry, err = create(dir, c.path(key), write)
	if err != nil {
		return nil, false, err
	}
	if err := c.trim(); err != nil {
		entry.Close()
		return nil, false, err
	}
	return entry, false, nil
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
	bytesLeft := c.maxBytes
	for _, file := range files {
		if file.Size() <= bytesLeft {
			bytesLeft -= file.Size()
			continue
		}
		err := os.Remove(filepath.Join(c.dir, file.Name()))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
