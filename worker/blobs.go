package worker

import (
	"context"
	"fmt"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/sync/singleflight"

	"example.com/kiln/store"
)

const (
	blobCacheBytes   = 32 << 20
	blobCacheEntries = 4096
)

// blobKey includes the tenant, because knowing a digest gives no right to another tenant's blob.
type blobKey struct {
	tenant int32
	digest string
}

// blobCache reads blobs from Postgres and keeps those last used, because the jobs of a batch often share their tests.
type blobCache struct {
	store   *store.Store
	retrier retrier
	reads   singleflight.Group

	mu    sync.Mutex
	blobs *simplelru.LRU[blobKey, []byte]
	bytes int
}

func newBlobCache(db *store.Store, retrier retrier) *blobCache {
	c := &blobCache{store: db, retrier: retrier}
	c.blobs, _ = simplelru.NewLRU(blobCacheEntries, func(_ blobKey, data []byte) { c.bytes -= len(data) }) // The size is positive.
	return c
}

// get returns one of a tenant's blobs. Jobs that want the same blob at the same time share one read.
func (c *blobCache) get(ctx context.Context, tenant int32, digest string) ([]byte, error) {
	key := blobKey{tenant, digest}
	for {
		if data, ok := c.cached(key); ok {
			return data, nil
		}
		shared := c.reads.DoChan(fmt.Sprint(key), func() (any, error) { return c.read(ctx, key) })
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case read := <-shared:
			if read.Err == nil {
				return read.Val.([]byte), nil
			}
			if store.IsPermanent(read.Err) || ctx.Err() != nil {
				return nil, fmt.Errorf("blob %s: %w", digest, read.Err)
			}
			// The job that began the read has ended, so this job begins another.
		}
	}
}

// read waits out an outage, which would otherwise cost the job an attempt.
func (c *blobCache) read(ctx context.Context, key blobKey) (data []byte, err error) {
	err = c.retrier.do(ctx, func(ctx context.Context) (err error) {
		data, err = c.store.Blob(ctx, key.tenant, key.digest)
		return err
	})
	if err == nil {
		c.add(key, data)
	}
	return data, err
}

func (c *blobCache) cached(key blobKey) ([]byte, bool) {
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
	c.bytes += len(data)
	for c.bytes > blobCacheBytes {
		c.blobs.RemoveOldest()
	}
}
