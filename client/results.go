package client

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/url"
	"time"

	"github.com/go-json-experiment/json"

	"example.com/kiln/jobs"
)

// BatchResult is one result of a batch.
type BatchResult struct {
	Result jobs.Result
	// Index is the job's place in its batch, from 0.
	Index int
	// Cursor resumes a stream of the same order after this result.
	Cursor string
}

// Results yields a batch's results in input order, each once it is done. Like
// the other streams it resumes where a connection broke, and ends after an error.
func (c *Client) Results(ctx context.Context, id string) iter.Seq2[BatchResult, error] {
	return c.stream(ctx, id, "input", "true", "")
}

// ResultsSoFar yields all of a batch's jobs in input order as they stand, done or not.
func (c *Client) ResultsSoFar(ctx context.Context, id string) iter.Seq2[BatchResult, error] {
	return c.stream(ctx, id, "input", "false", "")
}

// ResultsAsFinished yields a batch's results as they finish, after cursor if that is not empty.
func (c *Client) ResultsAsFinished(ctx context.Context, id, cursor string) iter.Seq2[BatchResult, error] {
	return c.stream(ctx, id, "finished", "true", cursor)
}

const steadyStream = 10 * time.Second

func (c *Client) stream(ctx context.Context, id, order, follow, start string) iter.Seq2[BatchResult, error] {
	return func(yield func(BatchResult, error) bool) {
		query, retries := url.Values{"order": {order}, "follow": {follow}}, backoff{client: c}
		if start != "" {
			query.Set("cursor", start)
		}
		for {
			body, err := c.open(ctx, get(batchPath(id)+"/results", query))
			if err == nil {
				opened, from := time.Now(), query.Get("cursor")
				err = eachLine(body, func(line []byte) bool {
					result, err := parseBatchResult(line)
					query.Set("cursor", result.Cursor)
					return yield(result, err) && err == nil
				})
				// A stream that breaks at once, time after time, is one run of failures.
				if query.Get("cursor") != from || time.Since(opened) > steadyStream {
					retries = backoff{client: c}
				}
			}
			if err == nil {
				return
			}
			if err := retries.pause(ctx, err); err != nil {
				yield(BatchResult{}, err)
				return
			}
		}
	}
}

// eachLine visits whole lines until visit returns false, and closes body.
func eachLine(body io.ReadCloser, visit func([]byte) bool) error {
	defer body.Close()
	for lines := bufio.NewReaderSize(body, 64<<10); ; {
		line, err := lines.ReadBytes('\n')
		switch {
		case errors.Is(err, io.EOF) && len(bytes.TrimSpace(line)) == 0:
			return nil
		case err != nil:
			return fmt.Errorf("the stream of results broke: %w", err)
		case !visit(line):
			return nil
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
