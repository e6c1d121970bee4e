package main

import (
	"context"

	"github.com/spf13/cobra"

	"example.com/kiln/client"
	"example.com/kiln/cmd/kiln/internal/term"
)

type submitCommand struct {
	clientCommand
	name, idempotencyKey string
}

func newSubmitCommand(terminal *term.Terminal) *cobra.Command {
	c := &submitCommand{clientCommand: clientCommand{term: terminal}}
	cmd := c.command(&cobra.Command{
		Use:   "submit FILE.jsonl",
		Short: "Queue a file of jobs and print the batch's id",
		Example: `  batch=$(kiln submit jobs.jsonl)
  kiln submit --idempotency-key nightly-0412 --json jobs.jsonl`,
		Args: cobra.ExactArgs(1),
	}, c.run)
	cmd.Flags().StringVar(&c.name, "name", "", "a label for the batch")
	cmd.Flags().StringVar(&c.idempotencyKey, "idempotency-key", "", "the same key and file give the same batch again")
	return cmd
}

func (c *submitCommand) run(ctx context.Context, kiln *client.Client, args []string) error {
	file, err := c.term.ReadJobs(ctx, args[0], c.name, nil)
	if err != nil {
		return err
	}
	defer file.Close()
	batch, err := kiln.SubmitBatchJSON(ctx, file.JSON(), client.WithIdempotencyKey(c.idempotencyKey))
	if err != nil {
		return file.Locate(err)
	}
	c.term.NoteWaiting(batch.Waiting)
	if c.json {
		return c.term.PrintJSON(batch)
	}
	return c.term.PrintLine(batch.ID)
}
