package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"example.com/kiln/client"
)

type statusCommand struct {
	verb
	wait  bool
	limit int
}

func newStatusCommand(term *terminal) *cobra.Command {
	c := &statusCommand{verb: verb{term: term}}
	cmd := c.command(&cobra.Command{
		Use:     "status [ID]",
		Short:   "Show a batch or a job, or list the newest batches",
		Example: "  kiln status\n  kiln status --wait --json $batch",
		Args:    cobra.MaximumNArgs(1),
	}, c.run)
	cmd.Flags().BoolVar(&c.wait, "wait", false, "wait until it is done")
	cmd.Flags().IntVar(&c.limit, "limit", 20, "how many batches to list; 0 lists all")
	return cmd
}

func (c *statusCommand) run(ctx context.Context, kiln *client.Client, args []string) error {
	if len(args) == 0 {
		return c.list(ctx, kiln)
	}
	found, err := lookUp(ctx, kiln, args[0])
	if err == nil && c.wait {
		err = found.wait(ctx, kiln)
	}
	if err != nil {
		return err
	}
	return c.show(found)
}

func (c *statusCommand) list(ctx context.Context, kiln *client.Client) error {
	list := c.term.newListing(c.json, "BATCH", "NAME", "CREATED", "STATE", "DONE", "VERDICTS")
	for b, err := range kiln.Batches(ctx) {
		if err != nil {
			return err
		}
		if c.limit > 0 && list.count == c.limit {
			break
		}
		if err := list.add(b, b.ID, shorten(b.Name, 32), localTime(b.CreatedAt), string(b.State),
			fmt.Sprintf("%d/%d", b.Done, b.Total), verdictCounts(b.Verdicts)); err != nil {
			return err
		}
	}
	return list.finish()
}
