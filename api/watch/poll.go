package watch

import (
	"context"
	"slices"
	"time"

	"example.com/kiln/internal/sleep"
	"example.com/kiln/store/announce"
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
		if sandboxes := w.sandboxes.ids(); len(sandboxes) > 0 {
			_ = w.Settle(call, sandboxes...)
		}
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

// Settle ends those of the held sandboxes whose worker is lost, and then the steps that
// wait in vain. Workers see to both, as long as there is one.
func (w *Watcher) Settle(ctx context.Context, sandboxes ...string) error {
	lost, err := w.store.EndLost(ctx, sandboxes)
	if err != nil {
		return err
	}
	stranded, err := w.store.EndStrandedSteps(ctx)
	announce.Finished(w.bus, append(lost, stranded...))
	return err
}
