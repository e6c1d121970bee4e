package layercache

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"strings"
	"sync"
	"time"

	"example.com/kiln/internal/filecache"
	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/image/layer"
)

// View is one of the ways in which a sandbox can see an image.
type View int

const (
	// ForJob gives every file to the job's user.
	ForJob View = iota
	// ForRoot has the real owners.
	ForRoot
	// ForBuild is like ForRoot, without the job's user and its directories.
	ForBuild
)

// ViewFor returns the view of a job with or without root.
func ViewFor(root bool) View {
	if root {
		return ForRoot
	}
	return ForJob
}

// topVersion changes whenever the same layers would give another top layer.
const topVersion = 1

// mountLinger is how long a mount outlasts its last user, so that the next job of a batch finds it open.
const mountLinger = time.Second

// mount holds open all the files of one view of an image. Its sandboxes share it.
type mount struct {
	image  sandbox.Image
	layers Layers
	top    filecache.File
	users  int
}

// Mount returns an image of layers that are on this worker's disk, which stay there until release is called.
// The caller gives it its name, digest and environment. If a layer has been evicted, the error is fs.ErrNotExist.
func (c *Cache) Mount(ctx context.Context, digests []string, view View) (_ sandbox.Image, release func(), err error) {
	name := "top" + strings.TrimPrefix(Key(topVersion, digests, view, c.MaxMounts), "key")
	unlock, err := c.making.lock(ctx, name)
	if err != nil {
		return sandbox.Image{}, nil, err
	}
	defer unlock()
	m := c.useMount(name, nil)
	if m == nil {
		m = &mount{image: sandbox.Image{LayerDigests: digests}}
		if err := c.open(m, name, view); err != nil {
			m.layers.Close()
			return sandbox.Image{}, nil, err
		}
		c.useMount(name, m)
	}
	return m.image, sync.OnceFunc(func() { time.AfterFunc(mountLinger, func() { c.releaseMount(name) }) }), nil
}

// useMount adds a user to the mount with that name, which is fresh unless that is nil.
func (c *Cache) useMount(name string, fresh *mount) *mount {
	c.mu.Lock()
	defer c.mu.Unlock()
	if fresh != nil {
		c.mounts[name] = fresh
	}
	m := c.mounts[name]
	if m != nil {
		m.users++
	}
	return m
}

func (c *Cache) releaseMount(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	m := c.mounts[name]
	m.users--
	if m.users == 0 {
		delete(c.mounts, name)
		_ = m.top.Close() // It was only read.
		m.layers.Close()
	}
}

func (c *Cache) open(m *mount, name string, view View) error {
	for _, digest := range m.image.LayerDigests {
		opened, err := layerOf(c.files.Open(nameOf(digest)))
		if err != nil {
			return err
		}
		m.layers = append(m.layers, opened)
	}
	stack, err := layer.Open(m.layers.Paths(), view != ForJob)
	if err != nil {
		return err
	}
	defer stack.Close()
	m.image.ScratchFiles, err = stack.HasScratchFiles()
	if err != nil {
		return err
	}
	m.top, err = c.files.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		m.top, err = c.create(func(file *os.File) (string, error) { return name, c.writeTop(file, stack, view) })
	}
	m.image.RootFS, m.image.Layers = m.top.Path, stack.Mounted(c.MaxMounts)
	return err
}

func (c *Cache) writeTop(file *os.File, stack *layer.Stack, view View) error {
	prepare := stack.PrepareForJobs
	if view == ForBuild {
		prepare = stack.PrepareForBuild
	}
	if err := prepare(); err != nil {
		return err
	}
	return stack.WriteTop(file, c.MaxMounts)
}
