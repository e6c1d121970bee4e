package admit

import (
	"context"
	"io"
	"sync"

	"golang.org/x/sync/semaphore"
)

// A submission reserves memory in proportion to the JSON that it decodes at once, and waits until that much is
// free. Bodies are spooled first, so no reservation lasts while a client is still sending.
const (
	// unreservedBytes is the size up to which a submission needs no reservation.
	unreservedBytes = 64 << 10
	// Submissions up to mediumBytes have a pool of their own, so that they never wait for the largest ones.
	mediumBytes = 1 << 20

	mediumPoolBytes = 128 << 20
	largePoolBytes  = 512 << 20

	// Text is copied a few times on its way to the store. Entries such as 0 or ""
	// take many times their size, but jobs.MaxItems bounds what they come to.
	textFactor    = 6
	entriesFactor = 24
	entriesBytes  = 96 << 20
)

var (
	mediumPool = semaphore.NewWeighted(mediumPoolBytes)
	largePool  = semaphore.NewWeighted(largePoolBytes)
)

// reserve waits until there is memory to decode size bytes of JSON. A caller may hold
// only one reservation at a time, and may call release more than once.
func reserve(ctx context.Context, size int64) (release func(), err error) {
	if size <= unreservedBytes {
		return func() {}, nil
	}
	pool := largePool
	if size <= mediumBytes {
		pool = mediumPool
	}
	need := min(textFactor*size+min(entriesFactor*size, entriesBytes), largePoolBytes)
	if err := pool.Acquire(ctx, need); err != nil {
		return nil, err
	}
	return sync.OnceFunc(func() { pool.Release(need) }), nil
}

// ReadBody returns a request's body once there is memory to decode and admit it. Of a body
// that is longer than limit it returns limit+1 bytes. Call release when the job is admitted or
// refused, before any wait for its result. release is never nil, and may be called more than once.
func ReadBody(ctx context.Context, tenant int32, body io.Reader, limit int64) (data []byte, release func(), err error) {
	nothing := func() {}
	body = io.LimitReader(body, limit+1)
	head, err := io.ReadAll(io.LimitReader(body, unreservedBytes))
	if err != nil || len(head) < unreservedBytes {
		return head, nothing, err
	}
	rest := requestSpool{tenant: tenant}
	defer rest.Close()
	if _, err := io.Copy(&rest, body); err != nil {
		return nil, nothing, asProblem(err)
	}
	size := unreservedBytes + rest.Size()
	release, err = reserve(ctx, size)
	if err != nil {
		return nil, nothing, err
	}
	data = make([]byte, size)
	copy(data, head)
	if _, err := io.ReadFull(rest.reader(), data[unreservedBytes:]); err != nil {
		release()
		return nil, nothing, unreadableSpool(err)
	}
	return data, release, nil
}
