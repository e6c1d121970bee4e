package remote

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"

	"example.com/kiln/client"
	"example.com/kiln/cmd/kiln/internal/exit"
	"example.com/kiln/cmd/kiln/internal/term"
	"example.com/kiln/jobs"
)

// BatchOrJob is what an id names. Exactly one field is set.
type BatchOrJob struct {
	Batch *jobs.BatchStatus
	Job   *jobs.Result
}

// LookUp finds the batch or the job with that id. An unknown id is bad input.
func LookUp(ctx context.Context, kiln *client.Client, id string) (BatchOrJob, error) {
	batch, err := kiln.Batch(ctx, id)
	if !isNotFound(err) {
		return BatchOrJob{Batch: &batch}, err
	}
	job, err := kiln.Job(ctx, id)
	if isNotFound(err) {
		err = exit.BadInput(fmt.Errorf("there is no batch or job %q; `kiln status` lists the batches", id))
	}
	return BatchOrJob{Job: &job}, err
}

func isNotFound(err error) bool {
	problem, ok := errors.AsType[*jobs.Problem](err)
	return ok && problem.Status == http.StatusNotFound
}

// OnlyJob returns the id of the job that id names: itself, or the one job of a batch.
func OnlyJob(ctx context.Context, kiln *client.Client, id string) (string, error) {
	found, err := LookUp(ctx, kiln, id)
	if err != nil || found.Batch == nil {
		return id, err
	}
	if found.Batch.Total == 1 {
		for job, err := range kiln.Jobs(ctx, client.JobFilter{BatchID: id}) {
			return job.ID, err
		}
	}
	return "", exit.BadInput(fmt.Errorf("%s is a batch of %d jobs; name one of them, from `kiln results`", id, found.Batch.Total))
}

// Wait waits until it is done, and updates it.
func (b BatchOrJob) Wait(ctx context.Context, kiln *client.Client) (err error) {
	if b.Batch != nil {
		*b.Batch, err = kiln.WaitBatch(ctx, b.Batch.ID)
	} else {
		*b.Job, err = kiln.Wait(ctx, b.Job.ID)
	}
	return err
}

// Cancel cancels it, and updates it.
func (b BatchOrJob) Cancel(ctx context.Context, kiln *client.Client) (err error) {
	if b.Batch != nil {
		*b.Batch, err = kiln.CancelBatch(ctx, b.Batch.ID)
	} else {
		*b.Job, err = kiln.Cancel(ctx, b.Job.ID)
	}
	return err
}

// Print prints it as JSON or as a table.
func (b BatchOrJob) Print(terminal *term.Terminal, json bool) error {
	switch {
	case json && b.Batch != nil:
		return terminal.PrintJSON(b.Batch)
	case json:
		return terminal.PrintJSON(b.Job)
	case b.Batch != nil:
		return terminal.PrintBatch(b.Batch)
	}
	return terminal.PrintJob(b.Job)
}

// Results yields its results. With wait, it waits for each, and with asFinished it yields them as they finish and not in input order.
func (b BatchOrJob) Results(ctx context.Context, kiln *client.Client, wait, asFinished bool) iter.Seq2[client.BatchResult, error] {
	switch {
	case b.Job != nil:
		return func(yield func(client.BatchResult, error) bool) {
			var err error
			if wait {
				err = b.Wait(ctx, kiln)
			}
			yield(client.BatchResult{Result: *b.Job}, err)
		}
	case !wait:
		return kiln.ResultsSoFar(ctx, b.Batch.ID)
	case asFinished:
		return kiln.ResultsAsFinished(ctx, b.Batch.ID, "")
	}
	return kiln.Results(ctx, b.Batch.ID)
}
