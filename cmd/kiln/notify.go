package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/spf13/pflag"

	"example.com/kiln/api/judge0"
	"example.com/kiln/api/webhook"
	"example.com/kiln/jobs"
	"example.com/kiln/jobs/queue/notify"
	"example.com/kiln/sandbox/egress"
	"example.com/kiln/store"
	"example.com/kiln/store/maintenance"
)

// notifySettings say where an API node may send webhooks, and when it raises alerts. Their zero value raises none.
type notifySettings struct {
	addresses                      egress.AddressPolicy
	alerts                         store.AlertPolicy
	timeouts, kills, egressDenials int64
}

func (s *notifySettings) addFlags(flags *pflag.FlagSet) {
	flags.Var(rangesValue{&s.addresses.Private}, "webhook-allow", "let webhooks reach this loopback or private range; repeat it, or use commas")
	flags.StringVar(&s.alerts.Webhook, "alert-webhook", "", "post alerts to this `URL`, signed with the default tenant's secret")
	flags.Int64Var(&s.timeouts, "alert-timeouts", 10, "alert when `N` of one tenant's jobs time out within --alert-window; 0 never does")
	flags.Int64Var(&s.kills, "alert-kills", 10, "likewise for `N` jobs that pass a memory or output limit, or crash their sandbox")
	flags.Int64Var(&s.egressDenials, "alert-egress-denials", 10, "likewise for `N` denied connections")
	flags.DurationVar(&s.alerts.Window, "alert-window", 10*time.Minute, "how far back an alert counts")
	flags.DurationVar(&s.alerts.Every, "alert-every", time.Hour, "the least time between two alerts for one tenant and cause")
}

// checked returns the settings with their alert policy complete.
func (s *notifySettings) checked() (notifySettings, error) {
	switch {
	case s.timeouts < 0 || s.kills < 0 || s.egressDenials < 0 || s.alerts.Every < 0:
		return *s, badInput(errors.New("--alert-timeouts, --alert-kills, --alert-egress-denials and --alert-every cannot be below 0"))
	case s.alerts.Window <= 0 || s.alerts.Window > store.MaxAlertWindow:
		return *s, badInput(fmt.Errorf("--alert-window is %s; it must be above 0 and at most %s", s.alerts.Window, store.MaxAlertWindow))
	}
	if s.alerts.Webhook != "" {
		if fault, ok := errors.AsType[*jobs.FieldError](webhook.CheckURL(webhook.OperatorPolicy, s.alerts.Webhook)); ok {
			return *s, badInput(fmt.Errorf("--alert-webhook: %s", fault.Problem))
		}
	}
	s.alerts.Thresholds = map[jobs.AlertCause]int64{jobs.CauseTimeouts: s.timeouts, jobs.CauseKills: s.kills, jobs.CauseEgressDenials: s.egressDenials}
	return *s, nil
}

// webhookChecker returns what refuses a URL at submit. A node that sends goes by its own ranges, and leaves them for those that do not.
func (s *notifySettings) webhookChecker(ctx context.Context, db *store.Store, sends bool) (func(context.Context, string) error, error) {
	if !sends {
		return (&webhook.Screen{Store: db}).CheckURL, nil
	}
	return func(_ context.Context, url string) error { return webhook.CheckURL(s.addresses, url) }, db.SetWebhookRanges(ctx, s.addresses.Private)
}

// run sends webhooks and runs an API node's maintenance services, until ctx ends.
func (s *notifySettings) run(ctx context.Context, db *store.Store, bus *notify.Bus, log *slog.Logger) {
	bell, stop := bus.WakeOn(notify.Outbox)
	defer stop()
	var sending sync.WaitGroup
	defer sending.Wait()
	sender := webhook.New(webhook.Config{Store: db, Policy: s.addresses, Judge0: judge0.Callback, Bell: bell, Log: log})
	sending.Go(func() { sender.Run(ctx) })

	maintenance.Run(ctx,
		maintenance.Rescuer{Store: db, Bus: bus, Log: log},
		maintenance.ActivitySampler{Store: db, Log: log},
		maintenance.TallyFolder{Store: db, Log: log},
		maintenance.Alerter{Store: db, Log: log, Policy: s.alerts})
}
