package maintenance

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"example.com/kiln/store"
)

const (
	defaultAlertInterval = 4 * time.Second
	// maxAlertRest bounds how far a flood of incidents, which is slow to count, can delay an alert.
	maxAlertRest = 30 * time.Second
)

// Alerter raises and logs the alerts that tenants' incidents call for.
type Alerter struct {
	Store  *store.Store
	Log    *slog.Logger
	Policy store.AlertPolicy
	// Interval is the least time between two passes. The default is 4 seconds.
	Interval time.Duration
}

// Run implements Service.
func (a Alerter) Run(ctx context.Context) {
	interval := cmp.Or(a.Interval, defaultAlertInterval)
	delay := func(last time.Duration) time.Duration { return max(interval, min(restFactor*last, maxAlertRest)) }
	loop{name: "alerter", log: a.Log, timeout: time.Minute, delay: delay}.run(ctx, a.raise)
}

func (a Alerter) raise(ctx context.Context) error {
	alerts, err := a.Store.RaiseAlerts(ctx, a.Policy)
	for _, alert := range alerts {
		a.Log.Warn("alert", "tenant", alert.Tenant, "cause", alert.Cause, "count", alert.Count, "window", a.Policy.Window, "job", alert.Jobs[0])
	}
	return err
}
