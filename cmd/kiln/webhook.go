package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"example.com/kiln/client"
	"example.com/kiln/jobs"
	"example.com/kiln/store"
)

type webhookCommand struct {
	verb
	state   jobs.DeliveryState
	limit   int
	failed  bool
	overlap time.Duration

	alerts   bool
	database databaseSettings
}

func newWebhookCommand(term *terminal) *cobra.Command {
	c := &webhookCommand{verb: verb{term: term}}
	list := c.outboxCommand(&cobra.Command{
		Use: "list [ID]", Short: "List deliveries, newest first: all, or those of a job or a batch", Args: cobra.MaximumNArgs(1),
		Example: "  kiln webhook list $batch\n  kiln webhook list --alerts --state failed",
	}, c.list)
	list.Flags().Var(oneOf(&c.state, "", jobs.DeliveryPending, jobs.DeliveryDelivered, jobs.DeliveryFailed), "state", "only pending, delivered or failed ones")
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

// outboxCommand completes cmd so that it calls run with the tenant's outbox or, with --alerts, the operator's.
func (c *webhookCommand) outboxCommand(cmd *cobra.Command, run func(context.Context, outbox, []string) error) *cobra.Command {
	byServer := c.command(cmd, func(ctx context.Context, kiln *client.Client, args []string) error { return run(ctx, kiln, args) }).RunE
	cmd.Flags().BoolVar(&c.alerts, "alerts", false, "the operator's deliveries to --alert-webhook; needs KILN_DATABASE_URL and no key")
	c.database.addFlags(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !c.alerts {
			return byServer(cmd, args)
		}
		return c.database.with(cmd.Context(), func(db *store.Store) error { return run(cmd.Context(), alertOutbox{db}, args) })
	}
	return cmd
}

func (c *webhookCommand) list(ctx context.Context, box outbox, args []string) error {
	filter := client.DeliveryFilter{State: c.state}
	if len(args) > 0 {
		kiln, ofTenant := box.(*client.Client)
		if !ofTenant {
			return badInput(errors.New("an alert belongs to no job or batch; give either an id or --alerts"))
		}
		found, err := lookUp(ctx, kiln, args[0])
		switch {
		case err != nil:
			return err
		case found.batch != nil:
			filter.BatchID = found.batch.ID
		default:
			filter.JobID = found.job.ID
		}
	}
	list := c.newListing()
	for delivery, err := range box.Deliveries(ctx, filter) {
		if err == nil {
			err = addDelivery(list, delivery)
		}
		if err != nil {
			return err
		}
		if list.count == c.limit {
			break
		}
	}
	return list.finish()
}

func (c *webhookCommand) newListing() *listing {
	return c.term.newListing(c.json, "DELIVERY", "TYPE", "OF", "CREATED", "STATE", "TRIES", "URL", "LAST ERROR")
}

func addDelivery(list *listing, d jobs.Delivery) error {
	var failure string
	if len(d.History) > 0 {
		failure = d.History[len(d.History)-1].Error
	}
	return list.add(d, d.ID, string(d.Type), cmp.Or(d.JobID, d.BatchID), localTime(d.CreatedAt), string(d.State), strconv.Itoa(d.Tries), shorten(d.URL, 48), failure)
}

func explainDelivery(id string, err error) error {
	if isNotFound(err) || errors.Is(err, store.ErrNotFound) {
		return badInput(fmt.Errorf("there is no delivery %q; `kiln webhook list` shows them", id))
	}
	return err
}

func (c *webhookCommand) showTries(ctx context.Context, box outbox, args []string) error {
	d, err := box.Delivery(ctx, args[0])
	switch {
	case err != nil:
		return explainDelivery(args[0], err)
	case c.json:
		return c.term.printJSON(d)
	}
	rows := [][]string{{"delivery", d.ID}, {"type", string(d.Type)}, {"of", cmp.Or(d.JobID, d.BatchID)}, {"url", d.URL}, {"state", string(d.State)}}
	for _, try := range d.History {
		outcome := cmp.Or(try.Error, fmt.Sprintf("the receiver answered %d", try.Status))
		rows = append(rows, []string{fmt.Sprintf("try %d", try.Try), fmt.Sprintf("%s  %s (%d ms)", localTime(try.Time), outcome, try.DurationMS)})
	}
	if !d.NextTryAt.IsZero() {
		rows = append(rows, []string{"next try", localTime(d.NextTryAt)})
	}
	return c.term.printTable(rows)
}

func (c *webhookCommand) redeliver(ctx context.Context, box outbox, ids []string) error {
	if c.failed == (len(ids) > 0) {
		return badInput(errors.New("give either the ids of deliveries, or --failed"))
	}
	if c.failed {
		for delivery, err := range box.Deliveries(ctx, client.DeliveryFilter{State: jobs.DeliveryFailed}) {
			if err != nil {
				return err
			}
			ids = append(ids, delivery.ID)
		}
	}
	list := c.newListing()
	for _, id := range ids {
		delivery, err := box.Redeliver(ctx, id)
		if err == nil {
			err = addDelivery(list, delivery)
		}
		if err != nil {
			return errors.Join(list.finish(), explainDelivery(id, err))
		}
	}
	return list.finish()
}

func (c *webhookCommand) rotate(ctx context.Context, kiln *client.Client, _ []string) error {
	if c.overlap < 0 || c.overlap > jobs.MaxSecretOverlap {
		return badInput(fmt.Errorf("--overlap is %s; it must be from 0 to %.0fh", c.overlap, jobs.MaxSecretOverlap.Hours()))
	}
	return c.printSecret(kiln.RotateWebhookSecret(ctx, c.overlap))
}

func (c *webhookCommand) printSecret(secrets jobs.SigningSecrets, err error) error {
	switch {
	case err != nil:
		return err
	case c.json:
		return c.term.printJSON(secrets)
	}
	for _, retired := range secrets.Retired {
		c.term.notef("An earlier secret signs too, until %s.", localTime(retired.ExpiresAt))
	}
	return c.term.printTable([][]string{{secrets.Secret}})
}
