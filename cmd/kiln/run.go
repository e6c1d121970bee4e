package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"example.com/kiln/client"
	"example.com/kiln/client/jobfile"
	"example.com/kiln/jobs"
)

type runCommand struct {
	term      *terminal
	session   session
	name      string
	artifacts string
	check     bool
}

func newRunCommand(term *terminal) *cobra.Command {
	c := &runCommand{term: term}
	cmd := &cobra.Command{
		Use:   "run FILE.jsonl",
		Short: "Run a file of jobs and print their results",
		Long: `Run a file of jobs as one batch. Results go to stdout as JSON Lines, in input
order; progress and a summary go to stderr. "-" is stdin. Without KILN_URL, kiln
starts a private stack for the run. Ctrl-C cancels the batch.

Exit 0: every job has an outcome of its own, right or wrong. 1: kiln failed, or
with --check a job did. 2: bad input, and nothing was submitted.`,
		Example: `  kiln run examples/demo.jsonl > results.jsonl
  echo '{"language": "python", "code": "print(6 * 7)"}' | kiln run -
  kiln run --check --artifacts out jobs.jsonl`,
		Args: cobra.ExactArgs(1),
		RunE: runner(c.run).cobra,
	}
	cmd.Flags().StringVar(&c.name, "name", "", "a label for the batch")
	cmd.Flags().StringVar(&c.artifacts, "artifacts", "", "save collected files as `DIR`/JOB_ID/PATH")
	cmd.Flags().BoolVar(&c.check, "check", false, "exit with 1 if any job is not ok or fails")
	c.session.addFlags(cmd.Flags())
	return cmd
}

func (c *runCommand) run(ctx context.Context, args []string) error {
	rules, err := c.session.rules()
	if err != nil {
		return err
	}
	file, err := c.term.readJobs(ctx, args[0], c.name, rules)
	if err != nil {
		return err
	}
	defer file.Close()
	sink, err := newResultSink(c.term, c.artifacts)
	if err != nil {
		return err
	}
	defer sink.close()
	return c.session.with(ctx, c.term, func(ctx context.Context, kiln *client.Client) error {
		return c.runBatch(ctx, kiln, file, sink)
	})
}

func (c *runCommand) runBatch(ctx context.Context, kiln *client.Client, file *jobfile.Batch, sink *resultSink) error {
	summary := newSummary()
	submitCtx, cancel := withGrace(ctx)
	batch, err := kiln.SubmitBatchJSON(submitCtx, file.JSON())
	cancel()
	if err != nil {
		return file.Locate(err)
	}

	stopWatching := c.watch(ctx, kiln, batch)
	for line, err := range kiln.Results(ctx, batch.ID) {
		if err != nil && ctx.Err() == nil {
			stopWatching()
			return c.lost(batch, err)
		}
		if err == nil {
			err = sink.put(ctx, kiln, line.Result)
		}
		if err != nil {
			stopWatching()
			return c.abandon(ctx, kiln, batch, err)
		}
		summary.add(&line.Result, fmt.Sprintf("line %d", file.Line(line.Index)))
	}
	stopWatching()
	if summary.total != batch.Total {
		return fmt.Errorf("the server sent %d results for the %s of batch %s", summary.total, plural(batch.Total, "job"), batch.ID)
	}
	c.session.warnOfUnsaved(c.term, summary.artifacts, c.artifacts)
	summary.print(c.term)
	return summary.exit(c.check)
}

// lost leaves the batch running: the server may come back.
func (c *runCommand) lost(batch jobs.BatchStatus, err error) error {
	if c.session.url != "" {
		err = fmt.Errorf("%w\nthe batch goes on; get its results with `kiln results --json %s`", err, batch.ID)
	}
	return &exitError{code: exitFailure, cause: err}
}

// abandon cancels a batch whose results nobody will read.
func (c *runCommand) abandon(ctx context.Context, kiln *client.Client, batch jobs.BatchStatus, cause error) error {
	ctx, cancel := forCleanUp(ctx)
	defer cancel()
	if _, err := kiln.CancelBatch(ctx, batch.ID); err != nil {
		return fmt.Errorf("batch %s is not cancelled, so run `kiln cancel %[1]s`: %w", batch.ID, err)
	}
	if !errors.Is(cause, errOutputClosed) {
		c.term.notef("Cancelled batch %s.", printable(batch.ID))
	}
	return cause
}

// watch shows a batch's progress, which results in input order would understate.
func (c *runCommand) watch(ctx context.Context, kiln *client.Client, batch jobs.BatchStatus) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	bar, interval := c.term.startProgress(batch.Total), 5*time.Second
	if drawable(c.term.stderr) {
		interval = 250 * time.Millisecond
	}
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for told := ""; ; {
			if batch.Waiting != "" && batch.Waiting != told {
				told = batch.Waiting
				c.term.noteWaiting(told)
			}
			bar.set(batch.Done, verdictCounts(batch.Verdicts))
			select {
			case <-ctx.Done():
				return
			case <-time.After(interval):
			}
			if now, err := kiln.Batch(ctx, batch.ID); err == nil {
				batch = now
			}
		}
	})
	return func() {
		cancel()
		watcher.Wait()
		bar.stop()
	}
}
