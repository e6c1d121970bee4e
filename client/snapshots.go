package client

import (
	"context"
	"iter"
	"net/http"

	"example.com/kiln/jobs"
)

func snapshotPath(id string) string { return "/v1/snapshots/" + segment(id) }

// TakeSnapshot saves a held sandbox once its earlier steps are done, and returns when the snapshot can be used.
// The sandbox goes on. To start a job or a held sandbox from the snapshot, put its ID in Job.Snapshot.
func (c *Client) TakeSnapshot(ctx context.Context, sandbox string, wanted jobs.SnapshotRequest, options ...Option) (jobs.Snapshot, error) {
	body, err := marshal(wanted)
	if err != nil {
		return jobs.Snapshot{}, err
	}
	r := submission(sandboxPath(sandbox)+"/snapshots", section(body), options)
	r.query = longPoll()
	for {
		if snapshot, err := call[jobs.Snapshot](ctx, c, r); err != nil || snapshot.State != jobs.SnapshotPending {
			return snapshot, err
		}
	}
}

// Snapshots yields the tenant's snapshots, newest first: those of one held sandbox, or all if sandbox is empty.
func (c *Client) Snapshots(ctx context.Context, sandbox string) iter.Seq2[jobs.Snapshot, error] {
	return listOf[jobs.Snapshot](ctx, c, "/v1/snapshots", "snapshots", map[string]string{"sandbox_id": sandbox})
}

// Snapshot returns a snapshot that has neither been deleted nor expired.
func (c *Client) Snapshot(ctx context.Context, id string) (jobs.Snapshot, error) {
	return call[jobs.Snapshot](ctx, c, get(snapshotPath(id), nil))
}

// DeleteSnapshot deletes a snapshot and returns it. Jobs that have started from it go on, and queued ones are cancelled.
func (c *Client) DeleteSnapshot(ctx context.Context, id string) (jobs.Snapshot, error) {
	return call[jobs.Snapshot](ctx, c, request{method: http.MethodDelete, path: snapshotPath(id)})
}
