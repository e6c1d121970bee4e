package watch

import (
	"context"
	"slices"
	"time"

	"example.com/kiln/internal/sleep"
)

const (
	// pollInterval bounds the delay when a notification is lost.
	pollInterval = time.Second
	// pollTimeout bounds a poll, whose link to Postgres may have gone silent.
	pollTimeout = 10 * time.Second
)

// poll looks at all that is waited for, until ctx ends. What fails is tried again the next time.
func (w *Watcher) poll(ctx context.Context) {
	var versions map[string]int64
	for sleep.For(ctx, pollInterval) {
		call, cancel := context.WithTimeout(ctx, pollTimeout)
		versions = w.wakeChanged(call, versions)
		cancel()
	}
}

// wakeChanged wakes the waiters of each job or batch that is done, is deleted, or has another version than before.
// It returns the new versions.
func (w *Watcher) wakeChanged(ctx context.Context, before map[string]int64) map[string]int64 {
	ids := slices.Concat(w.finished.ids(), w.completed.ids(), w.changed.ids())
	if len(ids) == 0 {
		return nil
	}
	versions, err := w.store.Versions(ctx, ids)
	if err != nil {
		return before
	}
	for _, id := range ids {
		version, unfinished := versions[id]
		earlier, known := before[id]
		switch {
		case !unfinished:
			w.finished.wake(id)
			w.completed.wake(id)
		case !known || version != earlier:
			w.changed.wake(id)
		}
	}
	return versions
}
