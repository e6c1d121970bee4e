package worker

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"example.com/kiln/store"
)

const (
	firstRetryPause = 20 * time.Millisecond
	maxRetryPause   = time.Second
	maxCallTimeout  = 5 * time.Minute
)

// persist repeats a call to Postgres for as long as its error is transient and ctx lasts.
// A try that runs out of time gives the next twice as much, since the data may be large or the link slow.
func (w *Worker) persist(ctx context.Context, call func(context.Context) error) error {
	for pause, timeout := firstRetryPause, callTimeout; ; pause = min(2*pause, maxRetryPause) {
		try, cancel := context.WithTimeout(ctx, timeout)
		err := call(try)
		if try.Err() != nil {
			timeout = min(2*timeout, maxCallTimeout)
		}
		cancel()
		if !store.IsTransient(err) {
			return err
		}
		w.postgres.note(ctx, err)
		if !wait(ctx, nil, pause) {
			return err
		}
	}
}

// outage logs when a server starts to fail and when it recovers, and not each try in between.
type outage struct {
	log     *slog.Logger
	name    string
	failing atomic.Bool
}

func (o *outage) note(ctx context.Context, err error) {
	switch {
	case ctx.Err() != nil:
	case err != nil && !o.failing.Swap(true):
		o.log.Warn("a call to "+o.name+" failed; trying again", "error", err)
	case err == nil && o.failing.Swap(false):
		o.log.Info(o.name + " answers again")
	}
}

// wait returns when the bell rings or limit has passed, and says whether ctx still lasts.
func wait(ctx context.Context, bell <-chan struct{}, limit time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-bell:
	case <-time.After(limit):
	}
	return ctx.Err() == nil
}

// ring wakes the loop that waits on a bell with room for one ring.
func ring(bell chan<- struct{}) {
	select {
	case bell <- struct{}{}:
	default:
	}
}
