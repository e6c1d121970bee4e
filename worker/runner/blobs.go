package runner

import (
	"context"
	"fmt"
	"time"

	"example.com/kiln/jobs"
)

// maxKeptBlobBytes bounds the blobs that an attempt keeps for the cases and files that will name them again.
const maxKeptBlobBytes = 256 << 20

// blobCache lets an attempt read a blob once, however many cases and files name it.
type blobCache struct {
	// uses counts, by digest, the uses that are still to come.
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
		data, err = a.readBlob(ctx, content.Blob)
		if err != nil {
			return nil, fmt.Errorf("read blob %s: %w", content.Blob, err)
		}
	}
	a.blobs.use(content.Blob, data)
	return data, nil
}

// readBlob counts a read against total_seconds, up to the time that a slow read of that size takes.
// Any more time means an outage of the store, which must not cost a correct program its verdict.
func (a *attempt) readBlob(ctx context.Context, digest string) ([]byte, error) {
	const slowStart, slowByte = time.Second, 100 * time.Nanosecond
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	resume := a.clock.pause()
	defer resume()
	began := time.Now()
	data, err := a.task.Blob(ctx, digest)
	a.clock.charge(min(time.Since(began), slowStart+slowByte*time.Duration(len(data))))
	return data, err
}
