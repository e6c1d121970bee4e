package watch

import (
	"context"
	"iter"
	"slices"
	"time"

	"example.com/kiln/internal/sleep"
	"example.com/kiln/jobs"
	"example.com/kiln/store"
)

const (
	// streamPause is how long a stream pauses once it has caught up, so that it reads a busy batch by the page and
	// not by the row.
	streamPause = 20 * time.Millisecond
	// A stream in input order reads ahead twice what it last got, within these.
	minReadAhead, maxReadAhead = 8, 1000
)

// AsFinished yields pages of a batch's results in finishing order, after the
// first `after`, until the batch is done. It ends at the first error. While
// nothing finishes it yields an empty page about once a second.
func (w *Watcher) AsFinished(ctx context.Context, tenant int32, id string, after int) iter.Seq2[[]store.OrderedResult, error] {
	return func(yield func([]store.OrderedResult, error) bool) {
		woken, unsubscribe := subscribe(id, w.finished, w.changed)
		defer unsubscribe()
		batch, err := w.store.Batch(ctx, tenant, id)
		for next, wasWoken := max(after, 0), false; err == nil && next < batch.Total; {
			var page []store.OrderedResult
			if page, err = w.store.ResultsAsFinished(ctx, tenant, id, next); err != nil {
				break
			}
			count := len(page)
			if !yield(page, nil) {
				return
			}
			next += count
			switch {
			case count > 0:
				wasWoken = false
				pauseIfCaughtUp(ctx, batch, next, count)
			case batch.State == jobs.StateDone:
				err = store.ErrNotFound // Retention has taken the rest from under the stream.
			case wasWoken:
				// The stream was woken and found nothing, so the batch may have been deleted.
				wasWoken = false
				batch, err = w.store.Batch(ctx, tenant, id)
			default:
				if !idle(ctx, woken, yield) {
					return
				}
				wasWoken = true
			}
		}
		if err != nil {
			yield(nil, err)
		}
	}
}

// InOrder is like AsFinished, but in input order from position from. It waits for each job in turn.
func (w *Watcher) InOrder(ctx context.Context, tenant int32, id string, from int) iter.Seq2[[]jobs.Result, error] {
	return func(yield func([]jobs.Result, error) bool) {
		batch, err := w.store.Batch(ctx, tenant, id)
		for next, readAhead := max(from, 0), minReadAhead; err == nil && next < batch.Total; {
			var page []jobs.Result
			if page, err = w.store.ResultsInOrder(ctx, tenant, id, next, readAhead); err != nil {
				break
			}
			if len(page) == 0 {
				err = store.ErrNotFound // Retention has taken the rest from under the stream.
				break
			}
			count, unfinished := len(page), ""
			if i := slices.IndexFunc(page, func(r jobs.Result) bool { return r.State != jobs.StateDone }); i >= 0 {
				count, unfinished = i, page[i].ID
			}
			clear(page[count:])
			if !yield(page[:count], nil) {
				return
			}
			next += count
			readAhead = min(max(2*count, minReadAhead), maxReadAhead)
			if count > 0 {
				pauseIfCaughtUp(ctx, batch, next, count)
				continue
			}
			if !w.idleUntilDone(ctx, tenant, unfinished, yield) {
				return
			}
		}
		if err != nil {
			yield(nil, err)
		}
	}
}

// idleUntilDone is like idle, but waits for one job, so that the rest of its batch does not wake the stream.
func (w *Watcher) idleUntilDone(ctx context.Context, tenant int32, id string, yield func([]jobs.Result, error) bool) (goOn bool) {
	woken, unsubscribe := subscribe(id, w.finished)
	defer unsubscribe()
	// The job may have finished before the subscription. If this read fails, reading the next page reports the
	// error.
	state, err := w.store.State(ctx, tenant, id)
	if err != nil || state == jobs.StateDone {
		return true
	}
	return idle(ctx, woken, yield)
}

// idle yields an empty page each second until it is woken. It reports whether the stream goes on.
func idle[T any](ctx context.Context, woken <-chan struct{}, yield func([]T, error) bool) (goOn bool) {
	for {
		select {
		case <-woken:
			return true
		case <-ctx.Done():
			yield(nil, ctx.Err())
			return false
		case <-time.After(pollInterval):
			if !yield(nil, nil) {
				return false
			}
		}
	}
}

func pauseIfCaughtUp(ctx context.Context, batch jobs.BatchStatus, next, count int) {
	if count < minReadAhead && next >= batch.Done && next < batch.Total {
		sleep.For(ctx, streamPause)
	}
}
