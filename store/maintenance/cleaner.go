package maintenance

import (
	"context"
	"log/slog"
	"time"

	"example.com/kiln/store"
)

const (
	// cleanerRest is the pause between two passes while rows remain, which leaves Postgres time for other work.
	cleanerRest    = 20 * time.Millisecond
	cleanerTimeout = 5 * time.Minute
	// The first pass comes after this part of the interval, so that a leader with a short term still cleans.
	cleanerFirstDelayDivisor = 60
)

// Cleaner deletes what is past its retention, a few rows in each transaction.
type Cleaner struct {
	Store     *store.Store
	Log       *slog.Logger
	Retention store.Retention
	// Interval is how long it sleeps once nothing is left to delete.
	Interval time.Duration
}

// Run implements Service.
func (c Cleaner) Run(ctx context.Context) {
	next := c.Interval / cleanerFirstDelayDivisor
	delay := func(time.Duration) time.Duration { return next }
	loop{name: "cleaner", log: c.Log, timeout: cleanerTimeout, delay: delay}.run(ctx, func(ctx context.Context) error {
		deleted, err := c.Store.Purge(ctx, c.Retention)
		next = c.Interval
		if err == nil && deleted > 0 {
			next = cleanerRest
		}
		return err
	})
}
