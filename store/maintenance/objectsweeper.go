package maintenance

import (
	"context"
	"log/slog"
	"time"

	"example.com/kiln/store"
)

const (
	objectSweeperInterval = 10 * time.Minute
	objectSweeperTimeout  = time.Hour
)

// ObjectSweeper deletes from the bucket what Postgres no longer refers to, or never came to.
type ObjectSweeper struct {
	Store *store.Store
	Log   *slog.Logger
	// Keep is store.Retention.Orphans.
	Keep time.Duration
}

// Run implements Service.
func (s ObjectSweeper) Run(ctx context.Context) {
	if s.Keep <= 0 {
		return
	}
	delay := func(last time.Duration) time.Duration {
		return max(min(objectSweeperInterval, s.Keep), restFactor*last)
	}
	loop{name: "object sweeper", log: s.Log, timeout: objectSweeperTimeout, delay: delay}.run(ctx, func(ctx context.Context) error {
		return s.Store.SweepObjects(ctx, s.Keep)
	})
}
