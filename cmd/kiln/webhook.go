package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"example.com/kiln/client"
	"example.com/kiln/cmd/kiln/internal/admin"
	"example.com/kiln/cmd/kiln/internal/cliflag"
	"example.com/kiln/cmd/kiln/internal/exit"
	"example.com/kiln/cmd/kiln/internal/remote"
	"example.com/kiln/cmd/kiln/internal/term"
	"example.com/kiln/jobs"
	"example.com/kiln/store"
)

type webhookCommand struct {
	clientCommand
	state   jobs.DeliveryState
	limit   int
	failed  bool
	overlap time.Duration

	alerts   bool
	database admin.Database
}

func newWebhookCommand(terminal *term.Terminal) *cobra.Command {
	c := &webhookCommand{clientCommand: clientCommand{term: terminal}}
	list := c.outboxCommand(&cobra.Command{
		Use: "list [ID]", Short: "List deliveries, newest first: all, or those of a job or a batch", Args: cobra.MaximumNArgs(1),
		Example: "  kiln webhook list $batch\n  kiln webhook list --alerts --state failed",
	}, c.list)
	list.Flags().Var(cliflag.OneOf(&c.state, "", jobs.DeliveryPending, jobs.DeliveryDelivered, jobs.DeliveryFailed), "state", "only pending, delivered or failed ones")
	list.Flags().IntVar(&c.limit, "limit", 20, "how many to list; 0 lists all")
	show := c.outboxCommand(&cobra.Command{
		Use: "show DELIVERY", Short: "Show a delivery's tries", Args: cobra.ExactArgs(1), Example: "  kiln webhook show $delivery",
	}, c.showTries)
	redeliver := c.outboxCommand(&cobra.Command{
		Use: "redeliver [DELIVERY...]", Short: "Send events again now, under the same ids",
		Example: "  kiln webhook redeliver $delivery\n  kiln webhook redeliver --alerts --failed",
	}, c.redeliver)
	redeliver.Flags().BoolVar(&c.failed, "failed", false, "send every event that was given up")
	secret := c.command(&cobra.Command{
		Use: "secret", Short: "Print the signing secret", Args: cobra.NoArgs, Example: "  secret=$(kiln webhook secret)",
	}, func(ctx context.Context, kiln *client.Client, _ []string) error {
		return c.printSecret(kiln.WebhookSecret(ctx))
	})
	rotate := c.command(&cobra.Command{
		Use: "rotate", Short: "Make a new signing secret and print it", Args: cobra.NoArgs, Example: "  kiln webhook rotate --overlap 1h",
	}, c.rotate)
	rotate.Flags().DurationVar(&c.overlap, "overlap", jobs.DefaultSecretOverlap, "how long earlier secrets go on signing beside it; 0 ends them now")

	cmd := &cobra.Command{
		Use:   "webhook",
		Short: "See and repeat webhook deliveries, and manage the signing secret",
		Example: `  kiln webhook list --state pending
  kiln webhook show $delivery
  kiln webhook redeliver --failed
  kiln webhook rotate --overlap 1h`,
		Args: cobra.NoArgs,
		RunE: showHelp,
	}
	cmd.AddCommand(list, show, redeliver, secret, rotate)
	return cmd
}

// outboxCommand makes cmd call run with the tenant's outbox or, with --alerts, the operator's.
func (c *webhookCommand) outboxCommand(cmd *cobra.Command, run func(context.Context, admin.Outbox, []string) error) *cobra.Command {
	byServer := c.command(cmd, func(ctx context.Context, kiln *client.Client, args []string) error { return run(ctx, kiln, args) }).RunE
	cmd.Flags().BoolVar(&c.alerts, "alerts", false, "the operator's deliveries to --alert-webhook; needs KILN_DATABASE_URL and no key")
	c.database.AddFlags(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !c.alerts {
			return byServer(cmd, args)
		}
		return c.database.With(cmd.Context(), func(db *store.Store) error { return run(cmd.Context(), admin.AlertOutbox(db), args) })
	}
	return cmd
}

func (c *webhookCommand) list(ctx context.Context, outbox admin.Outbox, args []string) error {
	filter := client.DeliveryFilter{State: c.state}
	if len(args) > 0 {
		kiln, ofTenant := outbox.(*client.Client)
		if !ofTenant {
			return exit.BadInput(errors.New("an alert belongs to no job or batch; give either an id or --alerts"))
		}
		found, err := remote.LookUp(ctx, kiln, args[0])
		switch {
		case err != nil:
			return err
		case found.Batch != nil:
			filter.BatchID = found.Batch.ID
		default:
			filter.JobID = found.Job.ID
		}
	}
	return term.NewListing(c.term, c.json, term.DeliveryColumns).PrintUpTo(c.limit, outbox.Deliveries(ctx, filter))
}

func (c *webhookCommand) showTries(ctx context.Context, outbox admin.Outbox, args []string) error {
	delivery, err := outbox.Delivery(ctx, args[0])
	switch {
	case err != nil:
		return admin.ExplainDelivery(args[0], err)
	case c.json:
		return c.term.PrintJSON(delivery)
	}
	return c.term.PrintDelivery(delivery)
}

func (c *webhookCommand) redeliver(ctx context.Context, outbox admin.Outbox, ids []string) (err error) {
	if c.failed == (len(ids) > 0) {
		return exit.BadInput(errors.New("give either the ids of deliveries, or --failed"))
	}
	if c.failed {
		ids, err = admin.FailedDeliveries(ctx, outbox)
		if err != nil {
			return err
		}
	}
	list := term.NewListing(c.term, c.json, term.DeliveryColumns)
	for _, id := range ids {
		delivery, err := outbox.Redeliver(ctx, id)
		if err != nil {
			return errors.Join(list.Finish(), admin.ExplainDelivery(id, err))
		}
		if err := list.Add(delivery); err != nil {
			return err
		}
	}
	return list.Finish()
}

func (c *webhookCommand) rotate(ctx context.Context, kiln *client.Client, _ []string) error {
	if c.overlap < 0 || c.overlap > jobs.MaxSecretOverlap {
		return exit.BadInput(fmt.Errorf("--overlap is %s; it must be from 0 to %.0fh", c.overlap, jobs.MaxSecretOverlap.Hours()))
	}
	return c.printSecret(kiln.RotateWebhookSecret(ctx, c.overlap))
}

func (c *webhookCommand) printSecret(secrets jobs.SigningSecrets, err error) error {
	switch {
	case err != nil:
		return err
	case c.json:
		return c.term.PrintJSON(secrets)
	}
	for _, retired := range secrets.Retired {
		c.term.Notef("An earlier secret signs too, until %s.", term.LocalTime(retired.ExpiresAt))
	}
	return c.term.PrintLine(secrets.Secret)
}
