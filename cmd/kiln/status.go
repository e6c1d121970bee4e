package main

import (
	"context"

	"github.com/spf13/cobra"

	"example.com/kiln/client"
	"example.com/kiln/cmd/kiln/internal/remote"
	"example.com/kiln/cmd/kiln/internal/term"
)

type statusCommand struct {
	clientCommand
	wait  bool
	limit int
}

func newStatusCommand(terminal *term.Terminal) *cobra.Command {
	c := &statusCommand{clientCommand: clientCommand{term: terminal}}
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
		return term.NewListing(c.term, c.json, term.BatchColumns).PrintUpTo(c.limit, kiln.Batches(ctx))
	}
	found, err := remote.LookUp(ctx, kiln, args[0])
	if err != nil {
		return err
	}
	if c.wait {
		if err := found.Wait(ctx, kiln); err != nil {
			return err
		}
	}
	return found.Print(c.term, c.json)
}
