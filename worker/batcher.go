package worker

import (
	"context"
	"runtime"
)

// A batcher adds no more requests to a commit that has reached one of these.
const (
	maxCommitRequests = 256
	maxCommitBytes    = 8 << 20
)

// batcher commits in one transaction the requests that arrived during the commit before.
// It never waits for more requests, so it does not delay a lone one.
type batcher[Request, Reply any] struct {
	// commit returns a reply for each request, in their order.
	commit func(context.Context, []Request) []Reply
	size   func(Request) int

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
	for len(b.calls) > 0 && len(calls) < maxCommitRequests && bytes < maxCommitBytes {
		next := <-b.calls
		calls = append(calls, next)
		requests = append(requests, next.request)
		bytes += b.size(next.request)
	}
	for i, reply := range b.commit(ctx, requests) {
		calls[i].reply <- reply
	}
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
