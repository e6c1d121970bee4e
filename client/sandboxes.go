package client

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"regexp"

	"example.com/kiln/jobs"
)

func sandboxPath(id string) string { return "/v1/sandboxes/" + segment(id) }

// OpenSandbox asks for a sandbox that is held for several steps, and returns at once.
// spec is a job without a program. The result's ID names the sandbox, which Job and Audit take too.
func (c *Client) OpenSandbox(ctx context.Context, spec jobs.Job, options ...Option) (jobs.Result, error) {
	body, err := marshal(spec)
	if err != nil {
		return jobs.Result{}, err
	}
	return call[jobs.Result](ctx, c, submission("/v1/sandboxes", section(body), options))
}

// Exec runs a step in a held sandbox, once, and waits for its result. The step outlives ctx.
func (c *Client) Exec(ctx context.Context, sandbox string, step jobs.Job, options ...Option) (jobs.Result, error) {
	body, err := marshal(step)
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

// CloseSandbox ends a held sandbox, if it has not ended, and returns its result.
func (c *Client) CloseSandbox(ctx context.Context, sandbox string) (jobs.Result, error) {
	return call[jobs.Result](ctx, c, request{method: http.MethodDelete, path: sandboxPath(sandbox)})
}

// IsGone says whether err refuses a step because its sandbox has ended. The error says how.
func IsGone(err error) bool {
	problem, ok := errors.AsType[*jobs.Problem](err)
	return ok && problem.Status == http.StatusGone
}

// WriteFile writes a file in a held sandbox. A relative name is taken from its working directory.
func (c *Client) WriteFile(ctx context.Context, sandbox, name string, data []byte) error {
	dir, file := splitAbsolute(name)
	result, err := c.Exec(ctx, sandbox, jobs.Job{Workdir: dir, Files: map[string]jobs.Content{file: {Data: data}}})
	if err == nil && !result.Good() {
		err = fmt.Errorf("write %s: %s", name, result.Message)
	}
	return err
}

var globCharacter = regexp.MustCompile(`[\\*?\[\]{}]`)

// ReadFile returns a regular file of a held sandbox. If there is none, the error is fs.ErrNotExist.
func (c *Client) ReadFile(ctx context.Context, sandbox, name string) ([]byte, error) {
	dir, file := splitAbsolute(name)
	result, err := c.Exec(ctx, sandbox, jobs.Job{Workdir: dir, Collect: []string{globCharacter.ReplaceAllString(file, `\$0`)}})
	switch {
	case err != nil:
		return nil, err
	case !result.Good():
		return nil, fmt.Errorf("read %s: %s", name, result.Message)
	case result.Truncated:
		return nil, fmt.Errorf("read %s: it is unreadable, or larger than an artifact may be", name)
	case len(result.Artifacts) == 0:
		return nil, &fs.PathError{Op: "read", Path: name, Err: fs.ErrNotExist}
	}
	return c.Artifact(ctx, result.ID, result.Artifacts[0].Path)
}

// splitAbsolute returns the working directory, if any, from which a step reaches name.
func splitAbsolute(name string) (dir, file string) {
	if name = path.Clean(name); path.IsAbs(name) {
		return path.Split(name)
	}
	return "", name
}
