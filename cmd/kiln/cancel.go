package main

import (
	"context"

	"github.com/spf13/cobra"

	"example.com/kiln/client"
)

func newCancelCommand(term *terminal) *cobra.Command {
	v := &verb{term: term}
	return v.command(&cobra.Command{
		Use:     "cancel ID",
		Short:   "Cancel a batch or a job",
		Long:    "Cancel a batch or a job. Jobs that are done keep their results.",
		Example: "  kiln cancel $batch",
		Args:    cobra.ExactArgs(1),
	}, func(ctx context.Context, kiln *client.Client, args []string) error {
		found, err := lookUp(ctx, kiln, args[0])
		switch {
		case err != nil:
		case found.batch != nil:
			*found.batch, err = kiln.CancelBatch(ctx, found.batch.ID)
		default:
			*found.job, err = kiln.Cancel(ctx, found.job.ID)
		}
		if err != nil {
			return err
		}
		return v.show(found)
	})
}
