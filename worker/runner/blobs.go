package runner

import (
	"context"
	"fmt"
	"time"

	"example.com/kiln/jobs"
)

// maxKeptBlobBytes bounds the blobs that an attempt keeps for the cases and files that will name them again.
const maxKeptBlobBytes = 256 << 20

// blobs spares an attempt from reading a blob for each use.
type blobCache struct {
	// uses counts those that are still to come, by digest.
	uses  map[string]int
	kept  map[string][]byte
	bytes int
}

// expect announces one use of a content, which may be absent.
func (b *blobCache) expect(content *jobs.Content) {
	if content == nil || content.Blob == "" {
		return
	}
	if b.uses == nil {
		b.uses, b.kept = map[string]int{}, map[string][]byte{}
	}
	b.uses[content.Blob]++
}

// use counts one use of a blob, and keeps its data if there will be another.
func (b *blobCache) use(digest string, data []byte) {
	b.bytes -= len(b.kept[digest])
	delete(b.kept, digest)
	if b.uses[digest] == 0 {
		return
	}
	b.uses[digest]--
	if b.uses[digest] > 0 && b.bytes+len(data) <= maxKeptBlobBytes {
		b.kept[digest] = data
		b.bytes += len(data)
	}
}

// bytesOf returns a content's bytes, which the caller must not change. An absent content has none.
func (a *attempt) bytesOf(ctx context.Context, content *jobs.Content) ([]byte, error) {
	switch {
	case content == nil:
		return nil, nil
	case content.Blob == "":
		return content.Data, nil
	}
	data, kept := a.blobs.kept[content.Blob]
	if !kept {
		var err error
		if data, err = a.readBlob(ctx, content.Blob); err != nil {
			return nil, fmt.Errorf("read blob %s: %w", content.Blob, err)
		}
	}
	a.blobs.use(content.Blob, data)
	return data, nil
}

// readBlob counts a read against total_seconds, but only for as long as a slow one takes.
// The rest is an outage of the store, which must not cost a right program its verdict.
func (a *attempt) readBlob(ctx context.Context, digest string) ([]byte, error) {
	const slowStart, slowByte = time.Second, 100 * time.Nanosecond
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	defer a.clock.pause()()
	began := time.Now()
	data, err := a.task.Blob(ctx, digest)
	a.clock.charge(min(time.Since(began), slowStart+slowByte*time.Duration(len(data))))
	return data, err
}
