// Package await waits for jobs and batches to finish. Hints wake it; the store tells it the truth.
package await

import (
	"context"
	"errors"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"example.com/kiln/jobs"
	"example.com/kiln/jobs/queue"
	"example.com/kiln/store"
)

const (
	// pollInterval bounds the delay when a hint is lost.
	pollInterval = time.Second
	// A stream that has caught up rests this long, so that a busy batch is read in pages and not by the row.
	streamRest = 20 * time.Millisecond
	// A stream in input order reads ahead twice what it last got, within these.
	minReadAhead, maxReadAhead = 8, 1000
)

// Watcher waits on behalf of any number of callers.
type Watcher struct {
	store                    *store.Store
	hints                    *queue.Queue
	ended, complete, printed *bells
}

// New returns a watcher, which must be closed before hints is.
func New(db *store.Store, hints *queue.Queue) *Watcher {
	return &Watcher{
		store: db, hints: hints,
		ended: listen(hints, queue.Finished), complete: listen(hints, queue.Completed), printed: listen(hints, queue.Printed),
	}
}

// Close stops listening for hints.
func (w *Watcher) Close() {
	w.ended.stop()
	w.complete.stop()
	w.printed.stop()
}

// Announce tells every node's watcher, and the dispatcher, that jobs have ended.
func Announce(hints *queue.Queue, ended []store.Ended) {
	var ids, batches, complete []string
	for _, job := range ended {
		ids = append(ids, job.JobID)
		if job.BatchID != "" && !slices.Contains(batches, job.BatchID) {
			batches = append(batches, job.BatchID)
			if job.BatchDone {
				complete = append(complete, job.BatchID)
			}
		}
	}
	if len(ids) > 0 {
		hints.Announce(queue.Finished, append(ids, batches...)...)
	}
	if len(complete) > 0 {
		hints.Announce(queue.Completed, complete...)
	}
	if slices.ContainsFunc(ended, func(job store.Ended) bool { return job.Webhook }) {
		hints.Announce(queue.Outbox)
	}
}

// Job returns a job's result once it is done, or as it stands after limit or when ctx ends.
func (w *Watcher) Job(ctx context.Context, tenant int32, id string, limit time.Duration) (jobs.Result, error) {
	return until(ctx, w.ended, id, limit, func() (jobs.Result, bool, error) {
		result, err := w.store.Result(ctx, tenant, id)
		return result, result.State == jobs.StateDone, err
	})
}

// Batch returns a batch once it is done, or as it stands after limit or when ctx ends.
func (w *Watcher) Batch(ctx context.Context, tenant int32, id string, limit time.Duration) (jobs.BatchStatus, error) {
	return until(ctx, w.complete, id, limit, func() (jobs.BatchStatus, bool, error) {
		batch, err := w.store.Batch(ctx, tenant, id)
		return batch, batch.State == jobs.StateDone, err
	})
}

// until reads until it is done. Once one reading has worked, it rides out an outage and answers with the last.
func until[T any](ctx context.Context, b *bells, id string, limit time.Duration, read func() (T, bool, error)) (T, error) {
	bell, forget := b.watch(id)
	defer forget()
	deadline := time.Now().Add(limit)
	last, done, err := read()
	if err != nil {
		return last, err
	}
	for !done && time.Now().Before(deadline) && wait(ctx, bell, min(pollInterval, time.Until(deadline))) {
		switch next, nextDone, err := read(); {
		case err == nil:
			last, done = next, nextDone
		case errors.Is(err, store.ErrNotFound):
			return last, err
		}
	}
	return last, nil
}

// AsFinished yields pages of a batch's results in finishing order, after the
// first `after`, until the batch is done. It ends at the first error. While
// nothing finishes it yields an empty page about once a second.
func (w *Watcher) AsFinished(ctx context.Context, tenant int32, batch string, after int) iter.Seq2[[]store.Finished, error] {
	return stream(ctx, w, tenant, batch, after, func(from int) ([]store.Finished, error) {
		return w.store.ResultsAsFinished(ctx, tenant, batch, from)
	})
}

// InOrder is AsFinished in input order, from position from: it waits for each result in turn.
func (w *Watcher) InOrder(ctx context.Context, tenant int32, batch string, from int) iter.Seq2[[]jobs.Result, error] {
	readAhead := minReadAhead
	return stream(ctx, w, tenant, batch, from, func(from int) ([]jobs.Result, error) {
		page, err := w.store.ResultsInOrder(ctx, tenant, batch, from, readAhead)
		if i := slices.IndexFunc(page, func(r jobs.Result) bool { return r.State != jobs.StateDone }); i >= 0 {
			page = page[:i]
		}
		readAhead = min(max(2*len(page), minReadAhead), maxReadAhead)
		return page, err
	})
}

func stream[T any](ctx context.Context, w *Watcher, tenant int32, id string, next int, read func(from int) ([]T, error)) iter.Seq2[[]T, error] {
	return func(yield func([]T, error) bool) {
		bell, forget := w.ended.watch(id)
		defer forget()
		batch, err := w.store.Batch(ctx, tenant, id)
		for next := max(next, 0); err == nil && next < batch.Total; {
			var page []T
			if page, err = read(next); err != nil {
				break
			}
			if !yield(page, nil) {
				return
			}
			switch next += len(page); {
			case next >= batch.Total || len(page) >= minReadAhead:
			case len(page) > 0:
				if next >= batch.Done {
					wait(ctx, nil, streamRest)
				}
			case batch.State == jobs.StateDone:
				// Retention has taken the rest from under the stream.
				err = store.ErrNotFound
			default:
				asked := time.Now()
				if wait(ctx, bell, pollInterval); time.Since(asked) >= pollInterval {
					batch, err = w.store.Batch(ctx, tenant, id)
				}
			}
		}
		if err != nil {
			yield(nil, err)
		}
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

// bells rings those who wait for the ids that one topic names.
type bells struct {
	stop func()
	mu   sync.Mutex
	byID map[string][]chan struct{}
}

func listen(hints *queue.Queue, topic queue.Topic) *bells {
	b := &bells{byID: map[string][]chan struct{}{}}
	b.stop = hints.Listen(topic, b.ring)
	return b
}

func (b *bells) ring(ids []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(ids) == 0 {
		ids = slices.Collect(maps.Keys(b.byID))
	}
	for _, id := range ids {
		for _, bell := range b.byID[id] {
			select {
			case bell <- struct{}{}:
			default:
			}
		}
	}
}

func (b *bells) watch(id string) (_ <-chan struct{}, forget func()) {
	id, bell := strings.ToLower(id), make(chan struct{}, 1)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.byID[id] = append(b.byID[id], bell)
	return bell, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.byID[id] = slices.DeleteFunc(b.byID[id], func(other chan struct{}) bool { return other == bell }); len(b.byID[id]) == 0 {
			delete(b.byID, id)
		}
	}
}
