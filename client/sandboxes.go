package client

import (
	"context"
	"errors"
	"net/http"
	"net/url"

	"example.com/kiln/jobs"
)

func sandboxPath(id string) string { return "/v1/sandboxes/" + segment(id) }

// OpenSandbox queues a held sandbox, which stays open for several steps, and returns at once. spec is a job
// without a program. The result's ID names the sandbox in Exec and CloseSandbox, and also in Job and Audit.
func (c *Client) OpenSandbox(ctx context.Context, spec jobs.Job, options ...Option) (jobs.Result, error) {
	body, err := marshal(withWholeCharacters(spec))
	if err != nil {
		return jobs.Result{}, err
	}
	return call[jobs.Result](ctx, c, submission("/v1/sandboxes", section(body), options))
}

// Exec runs a step in a held sandbox and waits for its result. The step runs at most once, even if the call is
// retried. If ctx ends first, the step goes on. To be able to cancel it, use StartStep, Wait and Cancel.
func (c *Client) Exec(ctx context.Context, sandbox string, step jobs.Job, options ...Option) (jobs.Result, error) {
	body, err := marshal(withWholeCharacters(step))
	if err != nil {
		return jobs.Result{}, err
	}
	r := submission(sandboxPath(sandbox)+"/exec", section(body), options)
	r.query = longPoll()
	for {
		if result, err := call[jobs.Result](ctx, c, r); err != nil || result.State == jobs.StateDone {
			return result, err
		}
	}
}

// StartStep queues a step in a held sandbox and returns at once. The result's ID names the step in Wait, Events and
// Cancel. Cancelling a running step kills all that it started, and keeps the sandbox.
func (c *Client) StartStep(ctx context.Context, sandbox string, step jobs.Job, options ...Option) (jobs.Result, error) {
	body, err := marshal(withWholeCharacters(step))
	if err != nil {
		return jobs.Result{}, err
	}
	r := submission(sandboxPath(sandbox)+"/exec", section(body), options)
	r.query = url.Values{"wait": {"0"}}
	return call[jobs.Result](ctx, c, r)
}

// CloseSandbox ends a held sandbox, if it has not ended, and returns its result.
func (c *Client) CloseSandbox(ctx context.Context, sandbox string) (jobs.Result, error) {
	return call[jobs.Result](ctx, c, request{method: http.MethodDelete, path: sandboxPath(sandbox)})
}

// IsGone reports whether err means that a step was refused because its sandbox has ended. The error's text says
// how it ended.
func IsGone(err error) bool {
	problem, ok := errors.AsType[*jobs.Problem](err)
	return ok && problem.Status == http.StatusGone
}
