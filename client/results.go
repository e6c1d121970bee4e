package client

import (
	"context"
	"fmt"
	"iter"
	"net/url"

	"github.com/go-json-experiment/json"

	"example.com/kiln/jobs"
)

// BatchResult is one result of a batch.
type BatchResult struct {
	Result jobs.Result
	// Index is the job's place in its batch, from 0.
	Index int
	// Cursor can be passed to ResultsAsFinished to resume after this result, if the result came from that method.
	Cursor string
}

// Results yields a batch's results in input order, and waits for each job to be done. If the connection breaks, it
// resumes where it was. The sequence ends after an error.
func (c *Client) Results(ctx context.Context, id string) iter.Seq2[BatchResult, error] {
	return c.results(ctx, id, "input", "true", "")
}

// ResultsSoFar yields all of a batch's jobs in input order as they stand, done or not.
func (c *Client) ResultsSoFar(ctx context.Context, id string) iter.Seq2[BatchResult, error] {
	return c.results(ctx, id, "input", "false", "")
}

// ResultsAsFinished yields a batch's results in the order in which the jobs finish. cursor is empty to start from
// the first, or the Cursor of a result to resume after it.
func (c *Client) ResultsAsFinished(ctx context.Context, id, cursor string) iter.Seq2[BatchResult, error] {
	return c.results(ctx, id, "finished", "true", cursor)
}

func (c *Client) results(ctx context.Context, id, order, follow, start string) iter.Seq2[BatchResult, error] {
	return func(yield func(BatchResult, error) bool) {
		query := url.Values{"order": {order}, "follow": {follow}}
		if start != "" {
			query.Set("cursor", start)
		}
		if err := c.stream(ctx, get(batchPath(id)+"/results", query), nil, func(line []byte) bool {
			result, err := parseBatchResult(line)
			query.Set("cursor", result.Cursor)
			more := yield(result, err)
			return more && err == nil
		}); err != nil {
			yield(BatchResult{}, err)
		}
	}
}

func parseBatchResult(line []byte) (BatchResult, error) {
	var fields struct {
		jobs.Progress
		jobs.Outcome
		Index  int    `json:"index"`
		Cursor string `json:"cursor"`
	}
	if err := json.Unmarshal(line, &fields); err != nil {
		return BatchResult{}, fmt.Errorf("reading a result: %w", err)
	}
	return BatchResult{Result: jobs.Result{Progress: fields.Progress, Outcome: fields.Outcome}, Index: fields.Index, Cursor: fields.Cursor}, nil
}
