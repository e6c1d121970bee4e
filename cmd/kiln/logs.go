package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"example.com/kiln/client"
	"example.com/kiln/jobs"
)

type logsCommand struct {
	verb
	follow bool
}

func newLogsCommand(term *terminal) *cobra.Command {
	c := &logsCommand{verb: verb{term: term}}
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
	id, err := onlyJob(ctx, kiln, args[0])
	if err != nil {
		return err
	}
	events := kiln.EventsSoFar
	if c.follow {
		events = kiln.Events
	}
	for event, err := range events(ctx, id) {
		switch {
		case err != nil:
		case c.json:
			err = c.term.printJSON(event)
		default:
			if err = c.term.showEvent(event); event.Type == jobs.EventDone && !event.Result.Good() {
				if event.Result.Status == jobs.StatusSetupError {
					_, _ = c.term.write(c.term.stderr, c.term.harmless(c.term.stderr, []byte(event.Result.SetupOutput)))
				}
				c.term.notef("kiln: %s: %s", printable(string(event.Result.Status)), printable(event.Result.Message))
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// onlyJob returns the job that id names: itself, or the one job of a batch.
func onlyJob(ctx context.Context, kiln *client.Client, id string) (string, error) {
	found, err := lookUp(ctx, kiln, id)
	if err != nil || found.batch == nil {
		return id, err
	}
	if found.batch.Total == 1 {
		for job, err := range kiln.Jobs(ctx, client.JobFilter{BatchID: id}) {
			return job.ID, err
		}
	}
	return "", badInput(fmt.Errorf("%s is a batch of %d jobs; name one of them, from `kiln results`", id, found.batch.Total))
}
