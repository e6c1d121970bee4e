package runner

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"

	"example.com/kiln/jobs"
	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/egress"
	"example.com/kiln/worker/runner/setupcache"
)

// Config sets up a runner.
type Config struct {
	Backend   sandbox.Backend
	Images    Images
	Languages *jobs.Languages
	// Slots is how many jobs run at a time. It sizes the pool of spare sandboxes.
	Slots int
	// Egress configures the proxies of the jobs that have a network.
	Egress egress.Config
	// Setups keeps what set-up commands wrote. If it is nil, they run for every job.
	Setups *setupcache.Cache
	// PauseDir is a directory on disk for the files of paused sessions. If it is empty, none can be paused.
	PauseDir string
	// Log defaults to slog.Default.
	Log *slog.Logger
}

// Runner runs jobs, any number at a time.
type Runner struct {
	config   Config
	pool     *sandbox.Pool
	setups   *setupRuns
	compiles *compileCache
}

// New returns a runner. The caller closes it, and then the backend.
func New(config Config) *Runner {
	config.Log = cmp.Or(config.Log, slog.Default())
	return &Runner{config: config, pool: sandbox.NewPool(config.Backend, max(config.Slots, 1), config.Log), setups: newSetupRuns(), compiles: newCompileCache()}
}

// Close destroys every sandbox. Every session must have been closed.
func (r *Runner) Close() { r.pool.Close() }

// Run runs a plain job, as a session of one step. Whatever the job did is in the outcome.
// An error means that ctx ended, that kiln failed, or that the job has to wait for a set-up
// (see SetupPendingError). The run then has the events and the output so far.
func (r *Runner) Run(ctx context.Context, task Task) (run Run, err error) {
	session := r.NewSession(task)
	defer func() { run, err = session.Close(err) }() // A panic must not leak the sandboxes.
	return Run{}, session.runOnlyStep(ctx)
}

// Demand returns the most CPUs and memory that a job uses at any one time.
func Demand(job *jobs.Job) (cpus float64, memoryBytes int64) {
	memory := max(job.Limits.MemoryMB, job.Limits.CompileMemoryMB)
	for _, checker := range job.Checkers() {
		limits := checker.Job().Limits
		memory += max(limits.MemoryMB, limits.CompileMemoryMB)
	}
	return float64(job.Limits.CPUs), memory.Bytes()
}

// jobFault is the status of a job that ended early by its own doing, such as a compile error.
// It is an error only so that it can unwind the calls in between; attempt.finish makes it an outcome.
type jobFault struct {
	status  jobs.Status
	message string
}

func (e *jobFault) Error() string { return e.message }

func endWith(status jobs.Status, format string, args ...any) error {
	return &jobFault{status: status, message: fmt.Sprintf(format, args...)}
}
