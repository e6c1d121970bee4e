package main

import (
	"context"
	"fmt"
	"io"
	"regexp"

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

// follow shows a job's output as it comes, and returns its result.
func (t *terminal) follow(ctx context.Context, kiln *client.Client, id string) (result jobs.Result, err error) {
	for event, err := range kiln.Events(ctx, id) {
		if err == nil {
			err = t.showEvent(event)
		}
		if err != nil {
			return result, err
		}
		if event.Result != nil {
			result = *event.Result
		}
	}
	return result, nil
}

// showEvent passes a job's output on to the stream that it was written to.
func (t *terminal) showEvent(event jobs.Event) error {
	switch event.Type {
	case jobs.EventStdout:
		return t.output(harmless(t.stdout, event.Bytes()))
	case jobs.EventStderr:
		_, _ = t.write(t.stderr, harmless(t.stderr, event.Bytes()))
	case jobs.EventRestart:
		t.notef("kiln: that attempt came to no result; the job's output starts again")
	case jobs.EventState:
		if event.Result.Waiting != "" {
			t.notef("Waiting: %s", printable(event.Result.Waiting))
		}
	case jobs.EventDone:
		if event.Result.Status == jobs.StatusSetupError {
			_, _ = t.write(t.stderr, harmless(t.stderr, []byte(event.Result.SetupOutput)))
		}
		_, _ = t.write(t.stderr, harmless(t.stderr, []byte(event.Result.CompileOutput)))
	}
	return nil
}

// harmless keeps a job's bytes from giving orders to a terminal. A file or a pipe gets them as they are.
func harmless(stream io.Writer, data []byte) []byte {
	if !isTerminal(stream) {
		return data
	}
	return controls.ReplaceAllFunc([]byte(jobs.AsText(data)), func(control []byte) []byte {
		if len(control) > 2 { // A colour.
			return control
		}
		return []byte(printable(string(control)))
	})
}

// controls matches a change of colour, or a control character that does more than lay out lines.
var controls = regexp.MustCompile(`\x1b\[[0-9;]*m|[^\P{Cc}\t\n\r]`)
