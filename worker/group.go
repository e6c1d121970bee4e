package worker

import (
	"context"
	"runtime"
	"sync"
)

// A group takes no more once it has reached one of these.
const (
	maxGroupItems = 256
	maxGroupBytes = 8 << 20
)

// group commits together the requests that pile up while the commit before is
// under way. It never waits for company, so a lone request is not delayed.
type group[Request, Reply any] struct {
	calls   chan call[Request, Reply]
	stopped <-chan struct{}
}

type call[Request, Reply any] struct {
	request Request
	reply   chan Reply
}

// startGroup serves a group until ctx ends. commit returns a reply for each request.
func startGroup[Request, Reply any](
	ctx context.Context, chores *sync.WaitGroup, commit func(context.Context, []Request) []Reply, size func(Request) int,
) *group[Request, Reply] {
	g := &group[Request, Reply]{calls: make(chan call[Request, Reply], maxGroupItems), stopped: ctx.Done()}
	chores.Go(func() {
		for {
			var calls []call[Request, Reply]
			select {
			case first := <-g.calls:
				calls = append(calls, first)
			case <-ctx.Done():
				return
			}
			// Requests that are already on their way get here first.
			runtime.Gosched()
			requests, bytes := []Request{calls[0].request}, size(calls[0].request)
			for len(g.calls) > 0 && len(calls) < maxGroupItems && bytes < maxGroupBytes {
				next := <-g.calls
				calls, requests, bytes = append(calls, next), append(requests, next.request), bytes+size(next.request)
			}
			for i, reply := range commit(ctx, requests) {
				calls[i].reply <- reply
			}
		}
	})
	return g
}

// do returns the request's reply, or the zero reply if the group has stopped.
func (g *group[Request, Reply]) do(request Request) (reply Reply) {
	c := call[Request, Reply]{request, make(chan Reply, 1)}
	select {
	case g.calls <- c:
	case <-g.stopped:
	}
	select {
	case reply = <-c.reply:
	case <-g.stopped:
	}
	return reply
}
