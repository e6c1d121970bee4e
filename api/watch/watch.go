// Package watch waits for jobs and batches to finish. A notification wakes a waiting caller, which then reads the store.
//
// A caller costs no query while it waits. One query a second, shared by all callers, makes up for lost
// notifications.
package watch

import (
	"context"
	"sync"
	"time"

	"example.com/kiln/internal/sleep"
	"example.com/kiln/jobs"
	"example.com/kiln/jobs/queue"
	"example.com/kiln/jobs/queue/notify"
	"example.com/kiln/store"
)

// Watcher waits on behalf of any number of callers.
type Watcher struct {
	store *store.Store
	redis *queue.Conn
	bus   *notify.Bus
	// finished is woken for a job that is done, and for its batch. completed is woken for a batch that is done.
	finished, completed *waiters
	// changed is woken for a job that was claimed or requeued, and for a batch in which more jobs are done.
	changed *waiters
	printed *waiters

	stopPolling context.CancelFunc
	polling     sync.WaitGroup
}

// New returns a watcher, which must be closed before the bus is.
func New(db *store.Store, redis *queue.Conn, bus *notify.Bus) *Watcher {
	ctx, cancel := context.WithCancel(context.Background())
	w := &Watcher{
		store: db, redis: redis, bus: bus, stopPolling: cancel,
		finished: listen(bus, notify.Finished), completed: listen(bus, notify.Completed),
		changed: listen(bus, notify.Opened), printed: listen(bus, notify.Printed),
	}
	w.polling.Go(func() { w.poll(ctx) })
	return w
}

// Close stops listening for notifications, and stops polling.
func (w *Watcher) Close() {
	w.stopPolling()
	w.polling.Wait()
	w.finished.stop()
	w.completed.stop()
	w.changed.stop()
	w.printed.stop()
}

// Job returns a job's result once it is done, or as it stands after limit or when ctx ends.
func (w *Watcher) Job(ctx context.Context, tenant int32, id string, limit time.Duration) (jobs.Result, error) {
	woken, unsubscribe := subscribe(id, w.finished)
	defer unsubscribe()
	return readUntilDone(ctx, woken, limit, func() (jobs.Result, bool, error) {
		result, err := w.store.Result(ctx, tenant, id)
		return result, result.State == jobs.StateDone, err
	})
}

// Opened is Job for a held sandbox, until it is no longer queued.
func (w *Watcher) Opened(ctx context.Context, tenant int32, id string, limit time.Duration) (jobs.Result, error) {
	woken, unsubscribe := subscribe(id, w.finished, w.changed)
	defer unsubscribe()
	return readUntilDone(ctx, woken, limit, func() (jobs.Result, bool, error) {
		result, err := w.store.Result(ctx, tenant, id)
		return result, result.State != jobs.StateQueued, err
	})
}

// Batch returns a batch once it is done, or as it stands after limit or when ctx ends.
func (w *Watcher) Batch(ctx context.Context, tenant int32, id string, limit time.Duration) (jobs.BatchStatus, error) {
	woken, unsubscribe := subscribe(id, w.completed)
	defer unsubscribe()
	return readUntilDone(ctx, woken, limit, func() (jobs.BatchStatus, bool, error) {
		batch, err := w.store.Batch(ctx, tenant, id)
		return batch, batch.State == jobs.StateDone, err
	})
}

// readUntilDone calls read each time it is woken, until read reports done, and once more when the time is up.
// After the first successful read it outlasts a database outage, and returns the last value that it read.
func readUntilDone[T any](ctx context.Context, woken <-chan struct{}, limit time.Duration, read func() (T, bool, error)) (T, error) {
	deadline := time.Now().Add(limit)
	last, done, err := read()
	if err != nil {
		return last, err
	}
	for interval := limit; !done && time.Now().Before(deadline); {
		if !sleep.UntilWoken(ctx, woken, min(interval, time.Until(deadline))) {
			break
		}
		next, nextDone, err := read()
		switch {
		case err == nil:
			last, done, interval = next, nextDone, limit
		case store.IsTransient(err):
			interval = pollInterval // No second notification may come, so it polls.
		default:
			return last, err
		}
	}
	return last, nil
}
