package client

import (
	"context"
	"iter"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"example.com/kiln/jobs"
)

// Sandbox describes a held sandbox. Its id is all that Exec and the other calls need, from any client of its tenant.
func (c *Client) Sandbox(ctx context.Context, sandbox string) (jobs.Sandbox, error) {
	return call[jobs.Sandbox](ctx, c, get(sandboxPath(sandbox), nil))
}

// SandboxFilter narrows a list of held sandboxes. An empty field matches all.
type SandboxFilter struct {
	// State is jobs.StateRunning for the sandboxes that are open, whether they are busy, idle or paused.
	State jobs.State
}

// Sandboxes yields the tenant's held sandboxes, newest first.
func (c *Client) Sandboxes(ctx context.Context, filter SandboxFilter) iter.Seq2[jobs.Sandbox, error] {
	return listOf[jobs.Sandbox](ctx, c, "/v1/sandboxes", "sandboxes", map[string]string{"state": string(filter.State)})
}

// SetSandboxLifetime makes a held sandbox end after lifetime, counted from now, and returns when that is.
// It may lengthen or shorten the sandbox's life. IsGone recognises the error for a sandbox that has ended.
func (c *Client) SetSandboxLifetime(ctx context.Context, sandbox string, lifetime time.Duration) (expiresAt time.Time, err error) {
	query := url.Values{"seconds": {strconv.FormatFloat(lifetime.Seconds(), 'f', -1, 64)}}
	answer, err := call[struct {
		ExpiresAt time.Time `json:"expires_at"`
	}](ctx, c, request{method: http.MethodPost, path: sandboxPath(sandbox) + "/lifetime", query: query})
	return answer.ExpiresAt, err
}
