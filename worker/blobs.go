package worker

import (
	"context"
	"fmt"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/sync/singleflight"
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
	readings singleflight.Group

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

// blob returns one of a tenant's blobs. Jobs that want the same one at the same time share one reading.
func (w *Worker) blob(ctx context.Context, tenant int32, digest string) ([]byte, error) {
	key := blobKey{tenant, digest}
	for {
		if data, cached := w.blobs.get(key); cached {
			return data, nil
		}
		reading := w.blobs.readings.DoChan(fmt.Sprint(key), func() (any, error) { return w.readBlob(ctx, key) })
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case read := <-reading:
			if read.Err == nil {
				return read.Val.([]byte), nil
			}
			// Any other error means that the job which began the reading has ended.
			if isPermanent(read.Err) || ctx.Err() != nil {
				return nil, fmt.Errorf("blob %s: %w", digest, read.Err)
			}
		}
	}
}

// readBlob waits out an outage, which would otherwise cost the job an attempt.
func (w *Worker) readBlob(ctx context.Context, key blobKey) (data []byte, err error) {
	err = w.persist(ctx, func(ctx context.Context) (err error) {
		data, err = w.Store.Blob(ctx, key.tenant, key.digest)
		return err
	})
	if err == nil {
		w.blobs.add(key, data)
	}
	return data, err
}
