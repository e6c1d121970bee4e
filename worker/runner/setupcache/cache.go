// Package setupcache keeps on a worker's disk what jobs' set-up commands wrote.
// It is only a cache: any entry that is not open may be deleted at any time. Entries are never
// unpacked on the host. Several processes may share one directory.
package setupcache

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"strings"

	"example.com/kiln/internal/filecache"
)

// The defaults of a worker.
const (
	DefaultDir      = "/var/cache/kiln/setups"
	DefaultMaxBytes = 10 << 30
)

// Cache is a directory of entries. When it passes its size, the least recently used are deleted.
type Cache struct {
	files  filecache.Cache
	remote Remote
}

// Remote has the entries that workers share. It deals with its own failures.
type Remote interface {
	// Fetch copies an entry's file to w, and says whether all of it is there.
	Fetch(ctx context.Context, key string, w io.Writer) bool
	Share(ctx context.Context, key string, file io.ReaderAt)
}

// extension names the format of an entry. Files of other formats are never opened, and so are deleted in time.
const extension = ".v3"

// New returns the cache in dir, which is made when it is first needed. Zero arguments take the defaults.
func New(dir string, maxBytes int64) *Cache {
	isEntry := func(name string) bool { return strings.Contains(name, ".v") }
	return &Cache{files: filecache.Cache{Dir: cmp.Or(dir, DefaultDir), MaxBytes: cmp.Or(maxBytes, DefaultMaxBytes), Cached: isEntry}}
}

// SharedThrough returns the same cache, which looks in remote for what it lacks and gives it what it makes. c may be nil.
func (c *Cache) SharedThrough(remote Remote) *Cache {
	if c == nil {
		return nil
	}
	return &Cache{files: c.files, remote: remote}
}

// Open returns this worker's entry for key, which must be a valid file name, or nil if there is none.
func (c *Cache) Open(key string) *Entry {
	file, err := c.files.Open(key + extension)
	if err != nil {
		return nil
	}
	entry, _ := c.entryOf(file) // One that cannot be read is made again.
	return entry
}

// Get is like Open, but it fetches or makes an entry that is missing. With an empty key or a nil cache, the entry is made and not kept.
func (c *Cache) Get(ctx context.Context, key string, source Source) (entry *Entry, cached bool, err error) {
	if c == nil {
		return makeUnnamed(filecache.Cache{Dir: os.TempDir()}, source)
	}
	if key == "" {
		return makeUnnamed(c.files, source)
	}
	if entry := c.Open(key); entry != nil {
		return entry, true, nil
	}
	file, err := c.fetch(ctx, key)
	cached = file != nil
	if !cached && err == nil {
		file, err = source.write(c.files)
	}
	if err != nil {
		return nil, false, err
	}
	defer file.Close()
	published, err := c.files.Publish(file, key+extension)
	if err != nil {
		return nil, false, err
	}
	if err := c.files.Trim(nil); err != nil {
		return nil, false, errors.Join(err, published.Close())
	}
	if !cached && c.remote != nil {
		c.remote.Share(ctx, key+extension, published)
	}
	entry, err = c.entryOf(published)
	return entry, cached, err
}

// fetch returns a file with no name that has another worker's entry, or nil.
func (c *Cache) fetch(ctx context.Context, key string) (*os.File, error) {
	if c.remote == nil {
		return nil, nil
	}
	file, err := c.files.Create()
	if err != nil || c.remote.Fetch(ctx, key+extension, file) {
		return file, err
	}
	return nil, file.Close()
}

// entryOf owns file.
func (c *Cache) entryOf(file filecache.File) (*Entry, error) {
	return readEntry(file.File, file.Path, func() {
		info, err := file.Stat()
		_ = file.Close() // It was only read.
		if err == nil && info.Size() > c.files.MaxBytes {
			_ = c.files.Trim(nil) // The next entry's trim reports any error.
		}
	})
}

func makeUnnamed(dir filecache.Cache, source Source) (entry *Entry, cached bool, err error) {
	source.ToLayer = nil // A layer is mounted by its name.
	file, err := source.write(dir)
	if err != nil {
		return nil, false, err
	}
	entry, err = readEntry(file, "", func() { _ = file.Close() })
	return entry, false, err
}
