package node

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/spf13/pflag"

	"example.com/kiln/api/judge0"
	"example.com/kiln/api/webhook"
	"example.com/kiln/cmd/kiln/internal/cliflag"
	"example.com/kiln/cmd/kiln/internal/exit"
	"example.com/kiln/jobs"
	"example.com/kiln/jobs/queue/notify"
	"example.com/kiln/sandbox/egress"
	"example.com/kiln/store"
)

// webhookFlags say where an API node may send webhooks, and when it raises alerts. The zero value raises none.
type webhookFlags struct {
	addresses                      egress.AddressPolicy
	alerts                         store.AlertPolicy
	timeouts, kills, egressDenials int64
}

func (f *webhookFlags) addFlags(flags *pflag.FlagSet) {
	flags.Var(cliflag.Ranges(&f.addresses.Private), "webhook-allow", "let webhooks reach this loopback or private range; repeat it, or use commas")
	flags.StringVar(&f.alerts.Webhook, "alert-webhook", "", "post alerts to this `URL`, signed with the default tenant's secret")
	flags.Int64Var(&f.timeouts, "alert-timeouts", 10, "alert when `N` of one tenant's jobs time out within --alert-window; 0 never does")
	flags.Int64Var(&f.kills, "alert-kills", 10, "likewise for `N` jobs that pass a memory or output limit, or crash their sandbox")
	flags.Int64Var(&f.egressDenials, "alert-egress-denials", 10, "likewise for `N` denied connections")
	flags.DurationVar(&f.alerts.Window, "alert-window", 10*time.Minute, "how far back an alert counts")
	flags.DurationVar(&f.alerts.Every, "alert-every", time.Hour, "the least time between two alerts for one tenant and cause")
}

// resolve checks the flags, and completes the alert policy from them.
func (f *webhookFlags) resolve() error {
	switch {
	case f.timeouts < 0 || f.kills < 0 || f.egressDenials < 0 || f.alerts.Every < 0:
		return exit.BadInput(errors.New("--alert-timeouts, --alert-kills, --alert-egress-denials and --alert-every cannot be below 0"))
	case f.alerts.Window <= 0 || f.alerts.Window > store.MaxAlertWindow:
		return exit.BadInput(fmt.Errorf("--alert-window is %s; it must be above 0 and at most %s", f.alerts.Window, store.MaxAlertWindow))
	}
	if f.alerts.Webhook != "" {
		if fault, ok := errors.AsType[*jobs.FieldError](webhook.CheckURL(webhook.OperatorPolicy, f.alerts.Webhook)); ok {
			return exit.BadInput(fmt.Errorf("--alert-webhook: %s", fault.Problem))
		}
	}
	f.alerts.Thresholds = map[jobs.AlertCause]int64{jobs.CauseTimeouts: f.timeouts, jobs.CauseKills: f.kills, jobs.CauseEgressDenials: f.egressDenials}
	return nil
}

// urlChecker returns the check of a job's webhook URL at admission. A node that sends webhooks
// checks against its own allowed ranges, and stores them for the nodes that send none.
func (f *webhookFlags) urlChecker(ctx context.Context, db *store.Store, sends bool) (func(context.Context, string) error, error) {
	if !sends {
		return (&webhook.URLChecker{Store: db}).CheckURL, nil
	}
	if err := db.SetWebhookRanges(ctx, f.addresses.Private); err != nil {
		return nil, err
	}
	return func(_ context.Context, url string) error { return webhook.CheckURL(f.addresses, url) }, nil
}

// send delivers webhooks until ctx ends.
func (f *webhookFlags) send(ctx context.Context, db *store.Store, bus *notify.Bus, log *slog.Logger) {
	wake, stop := bus.WakeOn(notify.Outbox)
	defer stop()
	webhook.New(webhook.Config{Store: db, Policy: f.addresses, Judge0: judge0.Callback, Wake: wake, Log: log}).Run(ctx)
}
