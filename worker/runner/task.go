// Package runner takes one job through its sandboxes and judges what it did.
// It knows nothing of queues, leases or the database.
//
// A Session is the handle on a job. Each job or step is an attempt, and each program of an
// attempt (set-up, compiler, the job's own, checker) is a stage. Start reading at attempt.execute.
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
	// Batch identifies the batch of a plain job, if it has one. A batch's jobs with the same sources are compiled once.
	Batch string
	// Blob returns the bytes of one of the tenant's blobs. The runner does not change them.
	Blob func(ctx context.Context, digest string) ([]byte, error)
	// Follow, if set, sees the program's output as it comes. It must not block.
	Follow func(stream sandbox.Stream, data []byte)
	// Image, if set, opens the job's image, which is then not one of Config.Images. Its error may be a Fault.
	Image func(ctx context.Context) (image sandbox.Image, release func(), err error)
	// Build, if set, is what the job does in place of a program. Its error may be a Fault.
	Build func(ctx context.Context, sandboxes *BuildSandboxes) error
	// Origin opens the snapshot that Job.Snapshot names. Its error may be a Fault.
	Origin func(ctx context.Context) (Origin, error)
	// TakeSnapshot is set for a step that takes a snapshot.
	TakeSnapshot *SnapshotTask
	// Interrupt, once it is closed, stops a step of a held sandbox and keeps the sandbox. The step ends as cancelled.
	Interrupt <-chan struct{}
	// Submitted is when the job was admitted. A cached set-up that has failed since then is not run again for it.
	Submitted time.Time
	// SetupBegan, if set, is called when the job begins a cached set-up, and the function that it returns is called at its end.
	// Setting it also makes the job fail with a *SetupPendingError instead of waiting long for another job's set-up.
	SetupBegan func(id string) (ended func())
}

// Run is the result of one attempt or step.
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
	// WithOwners returns an image from Get with its real owners and set-id bits, for a sandbox with root.
	WithOwners(ctx context.Context, image sandbox.Image) (sandbox.Image, error)
}
