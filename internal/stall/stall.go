// Package stall ends a transfer that has stopped making progress, however long a healthy one may take.
package stall

import (
	"context"
	"fmt"
	"io"
	"time"
)

// Watchdog cancels its context when no bytes have passed for a time.
type Watchdog struct {
	timeout time.Duration
	timer   *time.Timer
	cancel  context.CancelCauseFunc
}

// Watch starts a watchdog. The caller must stop it.
func Watch(ctx context.Context, timeout time.Duration) (context.Context, *Watchdog) {
	ctx, cancel := context.WithCancelCause(ctx)
	timer := time.AfterFunc(timeout, func() { cancel(fmt.Errorf("no progress for %s", timeout)) })
	return ctx, &Watchdog{timeout: timeout, timer: timer, cancel: cancel}
}

// Stop ends the watchdog's context.
func (w *Watchdog) Stop() {
	w.timer.Stop()
	w.cancel(nil)
}

// Reader returns a reader of which each read counts as progress.
func (w *Watchdog) Reader(r io.Reader) io.Reader { return reader{r, w} }

type reader struct {
	io.Reader
	watchdog *Watchdog
}

func (r reader) Read(buffer []byte) (int, error) {
	n, err := r.Reader.Read(buffer)
	r.watchdog.timer.Reset(r.watchdog.timeout)
	return n, err
}
