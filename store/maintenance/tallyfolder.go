package maintenance

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"example.com/kiln/store"
)

const defaultFoldInterval = 4 * time.Second

// TallyFolder sums the rows that finished jobs append to the fleet's counters, so that a scrape of the metrics reads few rows.
type TallyFolder struct {
	Store *store.Store
	Log   *slog.Logger
	// Interval is the time between two passes. The default is 4 seconds.
	Interval time.Duration
}

// Run implements Service.
func (f TallyFolder) Run(ctx context.Context) {
	delay := every(cmp.Or(f.Interval, defaultFoldInterval))
	loop{name: "tally folder", log: f.Log, timeout: time.Minute, delay: delay}.run(ctx, f.Store.FoldTallies)
}
