package api

import (
	"context"
	"net/http"
	"time"
)

const (
	// shutdownGrace is how long requests get to finish once the port is closed.
	shutdownGrace = 10 * time.Second
	// answerGrace is the end of that time, in which a drop-in route that still waits for a job can say so.
	answerGrace = time.Second
)

// shutDown stops a server in the order that loses no request behind a load balancer. First /readyz fails, and
// connections are not kept, while all else goes on for the shutdown delay. Then the port closes: waits answer
// with what is known, streams break off for their clients to resume, and other requests get a moment to finish.
func (s *Server) shutDown(ctx context.Context, server *http.Server) {
	s.leaving.Store(true)
	time.Sleep(s.shutdownDelay)

	s.stop()
	defer time.AfterFunc(shutdownGrace-answerGrace, s.stopMounts).Stop()
	ctx, cancel := context.WithTimeout(ctx, shutdownGrace)
	defer cancel()
	if err := server.Shutdown(ctx); err != nil {
		_ = server.Close()
	}
}

// whileServing returns a context for waiting, which ends when the server closes its port.
func (s *Server) whileServing(ctx context.Context) (context.Context, context.CancelFunc) {
	return endingWith(ctx, s.serving)
}

// endingWith returns a context that also ends when other does.
func endingWith(ctx, other context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	unregister := context.AfterFunc(other, cancel)
	return ctx, func() {
		unregister()
		cancel()
	}
}
