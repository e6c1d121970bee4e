package client

import (
	"context"
	"io"
	"iter"
	"net/http"
	"slices"

	"example.com/kiln/jobs"
)

func batchPath(id string) string { return "/v1/batches/" + segment(id) }

// SubmitBatch queues all of a batch's jobs, or none of them, and returns at once. Read the results with Results.
func (c *Client) SubmitBatch(ctx context.Context, batch jobs.Batch, options ...Option) (jobs.BatchStatus, error) {
	batch.Jobs = slices.Clone(batch.Jobs)
	for i, job := range batch.Jobs {
		batch.Jobs[i] = withWholeCharacters(job)
	}
	if batch.Defaults != nil {
		batch.Defaults = new(withWholeCharacters(*batch.Defaults))
	}
	body, err := marshal(batch)
	if err != nil {
		return jobs.BatchStatus{}, err
	}
	return c.SubmitBatchJSON(ctx, section(body), options...)
}

// SubmitBatchJSON is like SubmitBatch, for a batch that is already encoded as JSON, such as a file.
func (c *Client) SubmitBatchJSON(ctx context.Context, batch *io.SectionReader, options ...Option) (jobs.BatchStatus, error) {
	return call[jobs.BatchStatus](ctx, c, submission("/v1/batches", batch, options))
}

// Batch returns a batch's current state and counts.
func (c *Client) Batch(ctx context.Context, id string) (jobs.BatchStatus, error) {
	return call[jobs.BatchStatus](ctx, c, get(batchPath(id), nil))
}

// WaitBatch returns once all of a batch's jobs are done.
func (c *Client) WaitBatch(ctx context.Context, id string) (jobs.BatchStatus, error) {
	for {
		batch, err := call[jobs.BatchStatus](ctx, c, get(batchPath(id), longPoll()))
		if err != nil || batch.State == jobs.StateDone {
			return batch, err
		}
	}
}

// CancelBatch cancels the jobs of a batch that are not done.
func (c *Client) CancelBatch(ctx context.Context, id string) (jobs.BatchStatus, error) {
	return call[jobs.BatchStatus](ctx, c, request{method: http.MethodPost, path: batchPath(id) + "/cancel"})
}

// Batches yields the tenant's batches, newest first.
func (c *Client) Batches(ctx context.Context) iter.Seq2[jobs.BatchStatus, error] {
	return listOf[jobs.BatchStatus](ctx, c, "/v1/batches", "batches", nil)
}
