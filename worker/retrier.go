package worker

import (
	"context"
	"time"

	"example.com/kiln/internal/outage"
	"example.com/kiln/internal/sleep"
	"example.com/kiln/store"
)

const (
	firstRetryPause = 20 * time.Millisecond
	maxRetryPause   = time.Second
	maxCallTimeout  = 5 * time.Minute
)

// retrier carries calls to Postgres through an outage.
type retrier struct{ postgres *outage.Monitor }

// do repeats a call for as long as its error is transient and ctx lasts.
// After a try that times out, the next gets twice the time, since the data may be large or the link slow.
func (r retrier) do(ctx context.Context, call func(context.Context) error) error {
	pause, timeout := firstRetryPause, callTimeout
	for {
		try, cancel := context.WithTimeout(ctx, timeout)
		err := call(try)
		if try.Err() != nil {
			timeout = min(2*timeout, maxCallTimeout)
		}
		cancel()
		if !store.IsTransient(err) {
			return err
		}
		r.postgres.Note(ctx, err)
		if !sleep.For(ctx, pause) {
			return err
		}
		pause = min(2*pause, maxRetryPause)
	}
}
