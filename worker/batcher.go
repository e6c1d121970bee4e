package worker

import (
	"context"
	"runtime"
	"time"
)

// A batcher adds no more requests to a commit that has reached one of these.
const (
	maxCommitRequests = 256
	maxCommitBytes    = 8 << 20
)

// maxCommitDelay is the longest that a request waits for others.
const maxCommitDelay = 50 * time.Millisecond

// batcher commits in one transaction the requests that arrived during the commit before.
// Unless canWait says so it waits for no more, so it does not delay a lone one.
type batcher[Request, Reply any] struct {
	// commit returns a reply for each request, in their order.
	commit func(context.Context, []Request) []Reply
	size   func(Request) int
	// canWait, if set, says that more requests are about to come, and that no work stops for the commit meanwhile.
	canWait func() bool

	calls   chan call[Request, Reply]
	stopped chan struct{}
}

type call[Request, Reply any] struct {
	request Request
	reply   chan Reply
}

func newBatcher[Request, Reply any](commit func(context.Context, []Request) []Reply, size func(Request) int) *batcher[Request, Reply] {
	return &batcher[Request, Reply]{commit: commit, size: size, calls: make(chan call[Request, Reply], maxCommitRequests), stopped: make(chan struct{})}
}

// run commits requests until ctx ends.
func (b *batcher[Request, Reply]) run(ctx context.Context) {
	defer close(b.stopped)
	for ctx.Err() == nil {
		select {
		case first := <-b.calls:
			b.commitFrom(ctx, first)
		case <-ctx.Done():
		}
	}
}

// commitFrom commits a call together with those that are queued behind it.
func (b *batcher[Request, Reply]) commitFrom(ctx context.Context, first call[Request, Reply]) {
	// Yielding lets goroutines that are about to send a request join this commit.
	runtime.Gosched()
	calls, requests, bytes := []call[Request, Reply]{first}, []Request{first.request}, b.size(first.request)
	for deadline := time.Now().Add(maxCommitDelay); len(calls) < maxCommitRequests && bytes < maxCommitBytes; {
		next, ok := b.next(deadline)
		if !ok {
			break
		}
		calls = append(calls, next)
		requests = append(requests, next.request)
		bytes += b.size(next.request)
	}
	for i, reply := range b.commit(ctx, requests) {
		calls[i].reply <- reply
	}
}

// next returns a call that is queued, or that comes before deadline while the batcher can wait.
func (b *batcher[Request, Reply]) next(deadline time.Time) (_ call[Request, Reply], ok bool) {
	if len(b.calls) > 0 {
		return <-b.calls, true
	}
	if b.canWait != nil && b.canWait() {
		select {
		case next := <-b.calls:
			return next, true
		case <-time.After(time.Until(deadline)):
		}
	}
	return call[Request, Reply]{}, false
}

// do returns the request's reply, or the zero reply if the batcher has stopped.
func (b *batcher[Request, Reply]) do(request Request) (reply Reply) {
	c := call[Request, Reply]{request, make(chan Reply, 1)}
	select {
	case b.calls <- c:
	case <-b.stopped:
	}
	select {
	case reply = <-c.reply:
	case <-b.stopped:
	}
	return reply
}
