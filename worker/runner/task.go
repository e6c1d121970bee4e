// Package runner takes one job through its sandboxes and judges what it did.
// It knows nothing of queues, leases or the database.
package runner

import (
	"context"
	"time"

	"example.com/kiln/jobs"
	"example.com/kiln/sandbox"
)

// Task is one attempt at a job.
type Task struct {
	// Job has been through jobs.Rules.Resolve.
	Job    jobs.Job
	Tenant string
	// Blob returns the bytes of one of the tenant's blobs. The runner does not change them.
	Blob func(ctx context.Context, digest string) ([]byte, error)
	// Follow, if set, sees the program's output as it comes. It must not block.
	Follow func(stream sandbox.Stream, data []byte)
	// Submitted is when the job was admitted. A cached set-up that has failed since then is not run again for it.
	Submitted time.Time
	// SetupBegan, if set, is called when the job begins a cached set-up, and what it returns when that has ended.
	// It also makes Run return a *SetupPendingError in place of a long wait for another job's set-up.
	SetupBegan func(id string) (ended func())
}

// Run is what an attempt came to.
type Run struct {
	// Outcome lacks only the time spent queued.
	Outcome jobs.Outcome
	// Artifacts holds the bytes of Outcome.Artifacts, in the same order.
	Artifacts [][]byte
	// Events have their Time, Kind and Detail set.
	Events []jobs.AuditEvent
}

// Images finds the images that this host has.
type Images interface {
	Get(ctx context.Context, name string) (sandbox.Image, error)
}
