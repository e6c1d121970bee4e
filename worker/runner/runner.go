package runner

import (
	"cmp"
	"context"
	"errors"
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
	// Egress bounds the proxies of the jobs that have a network.
	Egress egress.Config
	// Setups keeps what set-up commands wrote. If it is nil, they run for every job.
	Setups *setupcache.Cache
	// Log defaults to slog.Default.
	Log *slog.Logger
}

// Runner runs jobs, any number at a time.
type Runner struct {
	config Config
	pool   *sandbox.Pool
	setups *setupRuns
}

// New returns a runner. The caller closes it, and then the backend.
func New(config Config) *Runner {
	config.Log = cmp.Or(config.Log, slog.Default())
	return &Runner{config: config, pool: sandbox.NewPool(config.Backend, max(config.Slots, 1), config.Log), setups: newSetupRuns()}
}

// Close destroys every sandbox. No Run may be under way.
func (r *Runner) Close() { r.pool.Close() }

// Run runs one job. Whatever the job did is in the outcome. An error means that
// ctx ended or that kiln failed; the run then has its events and the output so far.
// A *SetupPendingError is neither.
func (r *Runner) Run(ctx context.Context, task Task) (Run, error) {
	a := &attempt{Runner: r, task: task, job: &task.Job}
	a.secrets = secretsOf(a.job)
	return a.complete(ctx)
}

func (a *attempt) complete(ctx context.Context) (Run, error) {
	a.run.Outcome.Backend = a.config.Backend.Name()
	defer a.release()

	err := a.execute(ctx)
	if early, ok := errors.AsType[*earlyEnd](err); ok {
		a.endEarly(early)
		err = nil
	}
	a.finish()
	return a.run, err
}

// Demand returns the most that a job holds at any one time.
func Demand(job *jobs.Job) (cpus float64, memoryBytes int64) {
	memory := max(job.Limits.MemoryMB, job.Limits.CompileMemoryMB)
	if job.Checker != nil {
		memory += checkerMemoryMB
	}
	return float64(job.Limits.CPUs), memory.Bytes()
}

// earlyEnd is the outcome of a job that got no further than some step, by its
// own doing. It travels as an error only to leave the steps between.
type earlyEnd struct {
	status  jobs.Status
	message string
}

func (e *earlyEnd) Error() string { return e.message }

func endWith(status jobs.Status, format string, args ...any) error {
	return &earlyEnd{status: status, message: fmt.Sprintf(format, args...)}
}
