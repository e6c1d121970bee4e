package worker

import (
	"context"
	"fmt"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

const (
	blobCacheBytes   = 32 << 20
	blobCacheEntries = 4096
)

// blobKey has the tenant in it, since knowing a digest gives no right to another tenant's blob.
type blobKey struct {
	tenant int32
	digest string
}

// blobCache keeps the blobs last used, as the jobs of a batch often share their tests.
type blobCache struct {
	mu    sync.Mutex
	blobs *simplelru.LRU[blobKey, []byte]
	bytes int
}

func newBlobCache() *blobCache {
	c := &blobCache{}
	c.blobs, _ = simplelru.NewLRU(blobCacheEntries, func(_ blobKey, data []byte) { c.bytes -= len(data) }) // The size is positive.
	return c
}

func (c *blobCache) get(key blobKey) ([]byte, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.blobs.Get(key)
}

func (c *blobCache) add(key blobKey, data []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(data) > blobCacheBytes || c.blobs.Contains(key) {
		return
	}
	c.blobs.Add(key, data)
	for c.bytes += len(data); c.bytes > blobCacheBytes; {
		c.blobs.RemoveOldest()
	}
}

// blob waits out an outage, which would otherwise cost the job an attempt.
func (w *Worker) blob(ctx context.Context, tenant int32, digest string) ([]byte, error) {
	key := blobKey{tenant, digest}
	data, cached := w.blobs.get(key)
	if cached {
		return data, nil
	}
	err := w.persist(ctx, func(ctx context.Context) (err error) {
		data, err = w.Store.Blob(ctx, tenant, digest)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("blob %s: %w", digest, err)
	}
	w.blobs.add(key, data)
	return data, nil
}
