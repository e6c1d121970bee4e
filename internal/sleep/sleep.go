// Package sleep pauses a goroutine in a way that its context, or another goroutine, can cut short.
package sleep

import (
	"context"
	"time"
)

// For returns once d has passed or ctx has ended. It reports whether ctx still lasts.
func For(ctx context.Context, d time.Duration) bool { return UntilWoken(ctx, nil, d) }

// UntilWoken is like For, but it also returns when wake receives.
func UntilWoken(ctx context.Context, wake <-chan struct{}, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-wake:
	case <-time.After(d):
	}
	return ctx.Err() == nil
}

// Wake wakes the goroutine that sleeps on wake, and never blocks. The channel
// needs a buffer of one: calls that come while the goroutine is busy then count as one.
func Wake(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
