package remote

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"example.com/kiln/client"
	"example.com/kiln/client/jobfile"
	"example.com/kiln/cmd/kiln/internal/exit"
	"example.com/kiln/cmd/kiln/internal/term"
	"example.com/kiln/internal/sleep"
	"example.com/kiln/jobs"
)

// RunBatch submits a file of jobs, prints each result in input order, and then prints and returns a summary.
// The results are JSON, or with asTable a table for people. Ctrl-C cancels the batch.
func (t *Target) RunBatch(ctx context.Context, kiln *client.Client, file *jobfile.Batch, artifacts *Artifacts, asTable bool) (*term.Summary, error) {
	summary := term.NewSummary()
	submitCtx, cancel := SubmitContext(ctx)
	batch, err := kiln.SubmitBatchJSON(submitCtx, file.JSON())
	cancel()
	if err != nil {
		return nil, file.Locate(err)
	}

	list := term.NewListing(t.term, !asTable, term.RunColumns)
	stopProgress := t.showProgress(ctx, kiln, batch)
	for line, err := range kiln.Results(ctx, batch.ID) {
		if err != nil && ctx.Err() == nil {
			stopProgress()
			return nil, t.serverLost(batch, err)
		}
		if err == nil {
			err = artifacts.Save(ctx, kiln, line.Result)
		}
		if err == nil {
			err = list.Add(line.Result)
		}
		if err != nil {
			stopProgress()
			return nil, t.cancelBatch(ctx, kiln, batch, err)
		}
		summary.Add(&line.Result, fmt.Sprintf("line %d", file.Line(line.Index)))
	}
	stopProgress()
	if err := list.Finish(); err != nil {
		return nil, err
	}
	if summary.Jobs() != batch.Total {
		return nil, fmt.Errorf("the server sent %d results for the %s of batch %s", summary.Jobs(), term.Plural(batch.Total, "job"), batch.ID)
	}
	t.warnOfUnsaved(summary.Artifacts(), artifacts)
	if !asTable {
		t.term.PrintFailures(summary)
	}
	t.term.PrintCounts(summary)
	return summary, nil
}

// serverLost returns the error for results that stopped coming. The batch is left running, since the server may come back.
func (t *Target) serverLost(batch jobs.BatchStatus, err error) error {
	if !t.isPrivate() {
		err = fmt.Errorf("%w\nthe batch goes on; get its results with `kiln results --json %s`", err, batch.ID)
	}
	return &exit.Error{Code: exit.CodeFailure, Cause: err}
}

// cancelBatch cancels a batch whose results nobody will read, and returns cause if that worked.
func (t *Target) cancelBatch(ctx context.Context, kiln *client.Client, batch jobs.BatchStatus, cause error) error {
	ctx, cancel := cleanUpContext(ctx)
	defer cancel()
	if _, err := kiln.CancelBatch(ctx, batch.ID); err != nil {
		return fmt.Errorf("batch %s is not cancelled, so run `kiln cancel %[1]s`: %w", batch.ID, err)
	}
	if !errors.Is(cause, exit.ErrOutputClosed) {
		t.term.Notef("Cancelled batch %s.", term.Printable(batch.ID))
	}
	return cause
}

// showProgress polls the batch until stop is called. Counting results would understate progress, since they come in input order.
func (t *Target) showProgress(ctx context.Context, kiln *client.Client, batch jobs.BatchStatus) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	bar := t.term.StartProgress(batch.Total)
	interval := 5 * time.Second
	if t.term.ShowsProgress() {
		interval = 250 * time.Millisecond
	}
	lastReason := ""
	show := func(status jobs.BatchStatus) {
		if status.Waiting != "" && status.Waiting != lastReason {
			lastReason = status.Waiting
			t.term.NoteWaiting(lastReason)
		}
		bar.Set(status.Done, term.VerdictCounts(status.Verdicts))
	}
	var poller sync.WaitGroup
	poller.Go(func() {
		status := batch
		show(status)
		for sleep.For(ctx, interval) {
			if latest, err := kiln.Batch(ctx, batch.ID); err == nil {
				status = latest
			}
			show(status)
		}
	})
	return func() {
		cancel()
		poller.Wait()
		bar.Stop()
	}
}
