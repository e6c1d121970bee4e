// Package watch waits for jobs and batches to finish. Hints wake it; the store tells it the truth.
//
// A caller who waits reads nothing. One query a second, for all of them, makes up for lost hints.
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
	// ended rings for jobs that are done and for their batches, and complete for batches that are done.
	ended, complete *bells
	// changed rings for a job that has changed hands, and for a batch of which more is done.
	changed *bells
	printed *bells

	stopPolling context.CancelFunc
	polling     sync.WaitGroup
}

// New returns a watcher, which must be closed before the bus is.
func New(db *store.Store, redis *queue.Conn, bus *notify.Bus) *Watcher {
	ctx, cancel := context.WithCancel(context.Background())
	w := &Watcher{
		store: db, redis: redis, bus: bus, stopPolling: cancel,
		ended: listen(bus, notify.Finished), complete: listen(bus, notify.Completed),
		changed: listen(bus, notify.Opened), printed: listen(bus, notify.Printed),
	}
	w.polling.Go(func() { w.poll(ctx) })
	return w
}

// Close stops listening for hints, and polling.
func (w *Watcher) Close() {
	w.stopPolling()
	w.polling.Wait()
	w.ended.stop()
	w.complete.stop()
	w.changed.stop()
	w.printed.stop()
}

// Job returns a job's result once it is done, or as it stands after limit or when ctx ends.
func (w *Watcher) Job(ctx context.Context, tenant int32, id string, limit time.Duration) (jobs.Result, error) {
	bell, forget := watch(id, w.ended)
	defer forget()
	return until(ctx, bell, limit, func() (jobs.Result, bool, error) {
		result, err := w.store.Result(ctx, tenant, id)
		return result, result.State == jobs.StateDone, err
	})
}

// Opened is Job for a held sandbox, until it is no longer queued.
func (w *Watcher) Opened(ctx context.Context, tenant int32, id string, limit time.Duration) (jobs.Result, error) {
	bell, forget := watch(id, w.ended, w.changed)
	defer forget()
	return until(ctx, bell, limit, func() (jobs.Result, bool, error) {
		result, err := w.store.Result(ctx, tenant, id)
		return result, result.State != jobs.StateQueued, err
	})
}

// Batch returns a batch once it is done, or as it stands after limit or when ctx ends.
func (w *Watcher) Batch(ctx context.Context, tenant int32, id string, limit time.Duration) (jobs.BatchStatus, error) {
	bell, forget := watch(id, w.complete)
	defer forget()
	return until(ctx, bell, limit, func() (jobs.BatchStatus, bool, error) {
		batch, err := w.store.Batch(ctx, tenant, id)
		return batch, batch.State == jobs.StateDone, err
	})
}

// until reads at each ring until it is done, and once more when the time is up.
// Once one reading has worked, it rides out an outage and answers with the last.
func until[T any](ctx context.Context, bell <-chan struct{}, limit time.Duration, read func() (T, bool, error)) (T, error) {
	deadline := time.Now().Add(limit)
	last, done, err := read()
	if err != nil {
		return last, err
	}
	for patience := limit; !done && time.Now().Before(deadline); {
		if !sleep.UntilWoken(ctx, bell, min(patience, time.Until(deadline))) {
			break
		}
		next, nextDone, err := read()
		switch {
		case err == nil:
			last, done, patience = next, nextDone, limit
		case store.IsTransient(err):
			patience = pollInterval // The ring may not come again.
		default:
			return last, err
		}
	}
	return last, nil
}
