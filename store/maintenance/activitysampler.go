package maintenance

import (
	"context"
	"log/slog"
	"time"

	"example.com/kiln/store"
)

// ActivitySampler records each tenant's queue and throughput for the dashboard's charts.
// It samples at the multiples of store.SampleInterval, and skips some while a long queue is slow to count.
type ActivitySampler struct {
	Store *store.Store
	Log   *slog.Logger
}

// Run implements Service.
func (s ActivitySampler) Run(ctx context.Context) {
	delay := func(last time.Duration) time.Duration { return time.Until(nextSample(time.Now(), last)) }
	loop{name: "activity sampler", log: s.Log, timeout: time.Minute, delay: delay}.run(ctx, s.Store.SampleActivity)
}

// nextSample returns when to take a sample, given how long the last one took.
func nextSample(now time.Time, last time.Duration) time.Time {
	rested := now.Add(min(restFactor*last, time.Minute))
	return rested.Truncate(store.SampleInterval).Add(store.SampleInterval)
}
