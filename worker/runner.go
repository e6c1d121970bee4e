package worker

import (
	"context"
	"time"

	"example.com/kiln/jobs"
	"example.com/kiln/worker/runner"
)

// Runner is what a worker needs of a runner.Runner. Meter implements it, and so do the tests' fakes.
type Runner interface {
	// Run runs a plain job.
	Run(ctx context.Context, task runner.Task) (runner.Run, error)
	// NewSession returns the session for a held sandbox.
	NewSession(task runner.Task) Session
}

// Session is what a worker needs of a runner.Session, which documents the methods.
type Session interface {
	Open(ctx context.Context) error
	Step(ctx context.Context, task runner.Task) (runner.Run, error)
	Access() runner.Access
	Events() []jobs.AuditEvent
	CanPause() bool
	MemoryInUse() int64
	RaisePriority() (lower func())
	CPUTime() time.Duration
	Pause(ctx context.Context) error
	Resume(ctx context.Context) error
	Died() <-chan struct{}
	Err() error
	Close(cause error) (runner.Run, error)
}
