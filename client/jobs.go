package client

import (
	"context"
	"crypto/rand"
	"io"
	"iter"
	"net/http"
	"net/url"

	"example.com/kiln/jobs"
)

// Option changes one submission.
type Option func(*request)

// WithIdempotencyKey makes a submission safe to repeat from another process: the
// same key and body give the same ids. Without it, each call makes its own key.
func WithIdempotencyKey(key string) Option {
	return func(r *request) {
		if key != "" {
			r.idempotencyKey = key
		}
	}
}

func submission(path string, body *io.SectionReader, options []Option) request {
	r := request{method: http.MethodPost, path: path, body: body, contentType: "application/json", idempotencyKey: rand.Text()}
	for _, option := range options {
		option(&r)
	}
	return r
}

// longPoll returns the query for one wait, which is shorter than the idle timeout of common proxies.
func longPoll() url.Values { return url.Values{"wait": {"25s"}} }

func jobPath(id string) string { return "/v1/jobs/" + segment(id) }

// Submit queues a job and returns at once.
func (c *Client) Submit(ctx context.Context, job jobs.Job, options ...Option) (jobs.Result, error) {
	return c.submit(ctx, job, nil, options)
}

// Run queues a job and waits for its result. If ctx ends first, the job goes on. To be able to cancel it, use
// Submit, Wait and Cancel.
func (c *Client) Run(ctx context.Context, job jobs.Job, options ...Option) (jobs.Result, error) {
	result, err := c.submit(ctx, job, longPoll(), options)
	if err != nil || result.State == jobs.StateDone {
		return result, err
	}
	return c.Wait(ctx, result.ID)
}

func (c *Client) submit(ctx context.Context, job jobs.Job, query url.Values, options []Option) (jobs.Result, error) {
	body, err := marshal(withWholeCharacters(job))
	if err != nil {
		return jobs.Result{}, err
	}
	r := submission("/v1/jobs", section(body), options)
	r.query = query
	return call[jobs.Result](ctx, c, r)
}

// Job returns a job's result as it stands, without waiting.
func (c *Client) Job(ctx context.Context, id string) (jobs.Result, error) {
	return call[jobs.Result](ctx, c, get(jobPath(id), nil))
}

// Wait returns a job's result once it is done.
func (c *Client) Wait(ctx context.Context, id string) (jobs.Result, error) {
	for {
		result, err := call[jobs.Result](ctx, c, get(jobPath(id), longPoll()))
		if err != nil || result.State == jobs.StateDone {
			return result, err
		}
	}
}

// Cancel cancels a job, unless it is done. A running job takes a moment to stop, so use Wait for its final result.
func (c *Client) Cancel(ctx context.Context, id string) (jobs.Result, error) {
	return call[jobs.Result](ctx, c, request{method: http.MethodPost, path: jobPath(id) + "/cancel"})
}

// Audit returns a job's audit trail, oldest event first.
func (c *Client) Audit(ctx context.Context, id string) ([]jobs.AuditEvent, error) {
	trail, err := call[struct {
		Events []jobs.AuditEvent `json:"events"`
	}](ctx, c, get(jobPath(id)+"/audit", nil))
	return trail.Events, err
}

// JobFilter narrows a list of jobs. An empty field matches all.
type JobFilter struct {
	BatchID string
	State   jobs.State
	Status  jobs.Status
	Verdict jobs.Verdict
}

// Jobs yields the tenant's jobs, newest first.
func (c *Client) Jobs(ctx context.Context, filter JobFilter) iter.Seq2[jobs.Result, error] {
	return listOf[jobs.Result](ctx, c, "/v1/jobs", "jobs", map[string]string{
		"batch_id": filter.BatchID, "state": string(filter.State), "status": string(filter.Status), "verdict": string(filter.Verdict),
	})
}

// Languages returns the languages that the server knows.
func (c *Client) Languages(ctx context.Context) ([]jobs.LanguageInfo, error) {
	list, err := call[struct {
		Languages []jobs.LanguageInfo `json:"languages"`
	}](ctx, c, get("/v1/languages", nil))
	return list.Languages, err
}
