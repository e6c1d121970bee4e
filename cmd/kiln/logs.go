package main

import (
	"context"

	"github.com/spf13/cobra"

	"example.com/kiln/client"
	"example.com/kiln/cmd/kiln/internal/remote"
	"example.com/kiln/cmd/kiln/internal/term"
	"example.com/kiln/jobs"
)

type logsCommand struct {
	clientCommand
	follow bool
}

func newLogsCommand(terminal *term.Terminal) *cobra.Command {
	c := &logsCommand{clientCommand: clientCommand{term: terminal}}
	cmd := c.command(&cobra.Command{
		Use:   "logs JOB",
		Short: "Print what a job has written so far, or follow it",
		Long: `Print what a job has written so far: its stdout on stdout, and its stderr on
stderr. With --json, print its events. The exit code does not depend on the job's.`,
		Example: "  kiln logs -f $job",
		Args:    cobra.ExactArgs(1),
	}, c.run)
	cmd.Flags().BoolVarP(&c.follow, "follow", "f", false, "go on until the job is done")
	return cmd
}

func (c *logsCommand) run(ctx context.Context, kiln *client.Client, args []string) error {
	id, err := remote.OnlyJob(ctx, kiln, args[0])
	if err != nil {
		return err
	}
	events := kiln.EventsSoFar
	if c.follow {
		events = kiln.Events
	}
	for event, err := range events(ctx, id) {
		if err != nil {
			return err
		}
		if err := c.print(event); err != nil {
			return err
		}
	}
	return nil
}

func (c *logsCommand) print(event jobs.Event) error {
	if c.json {
		return c.term.PrintJSON(event)
	}
	err := c.term.ShowEvent(event)
	if event.Type == jobs.EventDone {
		c.term.NoteFailure(event.Result)
	}
	return err
}
