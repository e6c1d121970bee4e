// Package layercache keeps shared layers on a worker's disk, and makes images of them.
//
// A layer's file is named by its digest, so it is kept once whatever it came from. A key says what it came from,
// such as a blob in a registry or a step of a build. What this worker lacks is looked for in the fleet's bucket.
package layercache

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"example.com/kiln/internal/filecache"
	"example.com/kiln/sandbox/image"
	"example.com/kiln/sandbox/image/layer"
	"example.com/kiln/store"
	"example.com/kiln/store/registries"
)

// DefaultMaxBytes is the size of a worker's cache.
const DefaultMaxBytes = 100 << 30

// Config sets up a cache. Every field is required.
type Config struct {
	// Images is the worker's own. The cache lies in its directory.
	Images     *image.Store
	Store      *store.Store
	Registries *registries.Access
	// MaxBytes is the size past which layers that are not in use are deleted. MaxImageBytes bounds what one image unpacks to.
	MaxBytes, MaxImageBytes int64
	// MaxMounts is the backend's MaxLayers.
	MaxMounts int
	Log       *slog.Logger
}

// Cache is safe for concurrent use. Several processes may share its directory.
type Cache struct {
	Config
	files filecache.Cache
	// making has one goroutine at a time make the file for a key.
	making keyLocks

	// sharing has the uploads that no job waits for. They end with ctx.
	sharing    sync.WaitGroup
	sharingNow chan struct{}
	ctx        context.Context
	cancel     context.CancelFunc

	mu     sync.Mutex
	mounts map[string]*mount
}

// New returns a cache, which the caller closes.
func New(config Config) *Cache {
	c := &Cache{
		Config: config, files: filecache.Cache{Dir: filepath.Join(config.Images.Dir(), "layers"), MaxBytes: config.MaxBytes},
		sharingNow: make(chan struct{}, 1), mounts: map[string]*mount{},
	}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	return c
}

// Close ends the uploads in the background.
func (c *Cache) Close() {
	c.cancel()
	c.sharing.Wait()
}

// Layer is a shared layer, which stays on disk until it is closed.
type Layer struct {
	filecache.File
	Digest string
}

// Size returns the size of the layer's file.
func (l Layer) Size() int64 {
	info, err := l.Stat()
	if err != nil {
		return 0 // It has been closed.
	}
	return info.Size()
}

// Layers are those of an image, lowest first.
type Layers []Layer

// Close closes each layer.
func (l Layers) Close() {
	for _, each := range l {
		if each.File.File != nil {
			_ = each.Close() // It was only read.
		}
	}
}

// Digests returns the layers' digests.
func (l Layers) Digests() (digests []string) {
	for _, each := range l {
		digests = append(digests, each.Digest)
	}
	return digests
}

// Paths returns the paths of the layers' files.
func (l Layers) Paths() (paths []string) {
	for _, each := range l {
		paths = append(paths, each.Path)
	}
	return paths
}

const digestPrefix = "sha256:"

func nameOf(digest string) string { return strings.TrimPrefix(digest, digestPrefix) }

// Key returns the key of the layer that parts describe.
func Key(parts ...any) string {
	return fmt.Sprintf("key-%x", sha256.Sum256(fmt.Appendf(nil, "%d %#v", layer.Format, parts)))
}

func layerOf(file filecache.File, err error) (Layer, error) {
	return Layer{File: file, Digest: digestPrefix + filepath.Base(file.Path)}, err
}

// Has says whether all those layers are on this worker's disk.
func (c *Cache) Has(digests []string) bool {
	for _, digest := range digests {
		if !c.files.Has(nameOf(digest)) {
			return false
		}
	}
	return true
}

// Open returns the layer with a digest, from this worker's disk or else from the bucket.
func (c *Cache) Open(ctx context.Context, digest string, progress io.Writer) (Layer, error) {
	unlock, err := c.making.lock(ctx, digest)
	if err != nil {
		return Layer{}, err
	}
	defer unlock()
	if found, err := layerOf(c.files.Open(nameOf(digest))); !errors.Is(err, fs.ErrNotExist) {
		return found, err
	}
	return layerOf(c.create(func(file *os.File) (string, error) {
		return nameOf(digest), c.Store.ReadObject(ctx, digest, io.MultiWriter(file, progress))
	}))
}

// Find returns the layer with a key, from this worker's disk or else from the bucket. Its error may be store.ErrNotFound.
func (c *Cache) Find(ctx context.Context, key string, progress io.Writer) (Layer, error) {
	if found, err := layerOf(c.files.Open(key)); !errors.Is(err, fs.ErrNotExist) {
		return found, err
	}
	digest, err := c.Store.SharedFile(ctx, key)
	if err != nil {
		return Layer{}, err
	}
	found, err := c.Open(ctx, digest, progress)
	if errors.Is(err, store.ErrDamaged) {
		c.Log.Warn("a layer in the bucket is damaged, and will be made again", "error", err)
		return Layer{}, store.ErrNotFound
	}
	if err != nil {
		return Layer{}, err
	}
	return found, c.Name(found, key)
}

// Name gives a layer more keys on this worker. If that fails, it closes the layer.
func (c *Cache) Name(l Layer, keys ...string) error {
	for _, key := range keys {
		if err := c.files.Alias(key, nameOf(l.Digest)); err != nil {
			return errors.Join(err, l.Close())
		}
	}
	return nil
}

// Write returns a new layer with the files that fill adds.
func (c *Cache) Write(budget *layer.Budget, fill func(*layer.Builder) error) (Layer, error) {
	return layerOf(c.create(func(file *os.File) (string, error) {
		builder := layer.NewBuilder(file, budget)
		if err := fill(builder); err != nil {
			return "", err
		}
		if err := builder.Finish(); err != nil {
			return "", err
		}
		sum := sha256.New()
		_, err := io.CopyBuffer(sum, io.NewSectionReader(file, 0, math.MaxInt64), make([]byte, 1<<20))
		return fmt.Sprintf("%x", sum.Sum(nil)), err
	}))
}

// create adds the file that write fills and names, and makes room for it.
func (c *Cache) create(write func(*os.File) (name string, err error)) (filecache.File, error) {
	created, err := c.files.Create()
	if err != nil {
		return filecache.File{}, err
	}
	defer created.Close()
	name, err := write(created)
	if err != nil {
		return filecache.File{}, err
	}
	file, err := c.files.Publish(created, name)
	c.Trim()
	return file, err
}

// NewBudget returns the bounds of one image.
func (c *Cache) NewBudget() *layer.Budget { return &layer.Budget{MaxBytes: c.MaxImageBytes} }

// Trim deletes what is past the cache's size, but for the layers that are open or that a snapshot needs.
func (c *Cache) Trim() {
	kept, err := c.Images.KeptLayers()
	names := map[string]bool{}
	for _, digest := range kept {
		names[nameOf(digest)] = true
	}
	if err == nil {
		err = c.files.Trim(names)
	}
	if err != nil {
		c.Log.Warn("cannot trim the cache of layers", "error", err)
	}
}

// Share puts a layer in the bucket, where other workers find it by its digest or by any of keys. Its error may be store.ErrNoBucket.
func (c *Cache) Share(ctx context.Context, l Layer, keys ...string) error {
	if err := c.Store.PutObject(ctx, l.Digest, l.Size(), io.NewSectionReader(l, 0, l.Size())); err != nil {
		return err
	}
	for _, key := range keys {
		if err := c.Store.ShareFile(ctx, key, l.Digest); err != nil {
			return err
		}
	}
	return nil
}

// shareLater shares a layer in the background, one at a time, unless it has been evicted by then.
func (c *Cache) shareLater(digest string, keys []string) {
	c.sharing.Go(func() {
		select {
		case c.sharingNow <- struct{}{}:
			defer func() { <-c.sharingNow }()
		case <-c.ctx.Done():
			return
		}
		l, err := layerOf(c.files.Open(nameOf(digest)))
		if err != nil {
			return
		}
		defer l.Close()
		if err := c.Share(c.ctx, l, keys...); err != nil && !errors.Is(err, store.ErrNoBucket) && c.ctx.Err() == nil {
			c.Log.Warn("cannot put a layer in the bucket, so other workers will pull it themselves", "error", err)
		}
	})
}
