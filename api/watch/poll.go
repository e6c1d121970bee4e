package watch

import (
	"context"
	"slices"
	"time"

	"example.com/kiln/internal/sleep"
)

const (
	// pollInterval bounds the delay when a hint is lost.
	pollInterval = time.Second
	// pollTimeout bounds a poll, whose link to Postgres may have gone silent.
	pollTimeout = 10 * time.Second
)

// poll looks at all that is waited for, until ctx ends. What fails is tried again the next time.
func (w *Watcher) poll(ctx context.Context) {
	var versions map[string]int64
	for sleep.For(ctx, pollInterval) {
		call, cancel := context.WithTimeout(ctx, pollTimeout)
		versions = w.ringChanged(call, versions)
		cancel()
	}
}

// ringChanged rings for all that is done or gone, or whose version is not the one before. It returns the new versions.
func (w *Watcher) ringChanged(ctx context.Context, before map[string]int64) map[string]int64 {
	ids := slices.Concat(w.ended.ids(), w.complete.ids(), w.changed.ids())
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
			w.ended.ring(id)
			w.complete.ring(id)
		case !known || version != earlier:
			w.changed.ring(id)
		}
	}
	return versions
}
