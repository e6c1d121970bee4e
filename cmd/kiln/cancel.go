package main

import (
	"context"

	"github.com/spf13/cobra"

	"example.com/kiln/client"
	"example.com/kiln/cmd/kiln/internal/remote"
	"example.com/kiln/cmd/kiln/internal/term"
)

func newCancelCommand(terminal *term.Terminal) *cobra.Command {
	c := &clientCommand{term: terminal}
	return c.command(&cobra.Command{
		Use:     "cancel ID",
		Short:   "Cancel a batch or a job",
		Long:    "Cancel a batch or a job. Jobs that are done keep their results.",
		Example: "  kiln cancel $batch",
		Args:    cobra.ExactArgs(1),
	}, func(ctx context.Context, kiln *client.Client, args []string) error {
		found, err := remote.LookUp(ctx, kiln, args[0])
		if err != nil {
			return err
		}
		if err := found.Cancel(ctx, kiln); err != nil {
			return err
		}
		return found.Print(terminal, c.json)
	})
}
