package runner

import (
	"context"
	"slices"
	"time"

	"example.com/kiln/jobs"
)

// Session is the runner's handle on one job's sandboxes. It is opened, runs steps, and is closed.
// A plain job is a session of one step, which Runner.Run carries out. A held sandbox is a session
// whose caller supplies the steps. A Session serves one call at a time.
type Session struct {
	// attempt belongs to the job that the session was made for. Close returns its outcome.
	attempt *attempt

	// Open sets these fields once the sandbox is ready for steps.
	held   *heldSandbox
	opened time.Time
}

// NewSession returns a session for the task's job. The caller must close it, even if Open fails.
func (r *Runner) NewSession(task Task) *Session {
	return &Session{attempt: r.newAttempt(task, freshSandboxes{}, secretsOf(&task.Job))}
}

// runOnlyStep runs a plain job. It differs from Open and Step in that it asks for a sandbox only when
// the program needs one, and interrupts the job when total_seconds is up.
func (s *Session) runOnlyStep(ctx context.Context) error {
	timed, stop := s.attempt.clock.enforce(ctx)
	defer stop()
	err := s.attempt.execute(timed)
	if err != nil && ctx.Err() == nil && timed.Err() != nil {
		return s.attempt.outOfTime()
	}
	return err
}

// Open runs the job's set-up, starts the sandbox that the steps will share, and places the job's files in it.
// If it fails, the caller passes the error to Close, which tells the job's faults from kiln's.
func (s *Session) Open(ctx context.Context) error {
	base, err := s.attempt.load(ctx)
	if err != nil {
		return err
	}
	base.spec.LongLived = true
	if err := base.prepare(ctx); err != nil {
		return asJobFault(err)
	}
	if len(base.spec.Layers) == 0 { // Otherwise a pause or a snapshot will need the layer's file again.
		s.attempt.closeOrigin()
	}
	held := newHeldSandbox(base)
	if err := held.openLive(ctx); err != nil {
		return asJobFault(err)
	}
	held.setBackground(true)
	s.held, s.opened = held, time.Now()
	return nil
}

// Step runs one step in the open sandbox, and returns what Runner.Run would for a job.
// The task's job must have been through jobs.Rules.ResolveStep. Check Err before each step.
// The sandbox has the usual share of the CPUs only during a step, so the caller needs a slot only for that.
func (s *Session) Step(ctx context.Context, task Task) (Run, error) {
	earlier := s.Events()
	s.held.setBackground(false)
	run, err := s.held.runStep(ctx, task)
	s.held.setBackground(true)

	run.Events = slices.Concat(earlier, run.Events)
	if note := s.attempt.note; note != "" {
		run.Outcome.Message, s.attempt.note = joinSentences(run.Outcome.Message, note), ""
	}
	usage := &s.attempt.run.Outcome.Usage
	usage.CPUMS += run.Outcome.Usage.CPUMS
	usage.PeakMemoryBytes = max(usage.PeakMemoryBytes, run.Outcome.Usage.PeakMemoryBytes)
	return run, err
}

// RaisePriority gives an open session's sandbox the usual share of the CPUs between steps too, until lower is called.
// Any goroutine may call it.
func (s *Session) RaisePriority() (lower func()) { return s.held.current.Load().RaisePriority() }

// CPUTime returns a counter of the CPU time of an open session's sandbox, which starts again when that resumes.
// Any goroutine may call it.
func (s *Session) CPUTime() time.Duration { return s.held.current.Load().HostCPU() }

// Err returns nil while an open session can run another step, and afterwards the cause to pass to Close.
func (s *Session) Err() error {
	h := s.held
	if h.lost == nil && h.checkpoint == "" && !h.base.box.Alive() {
		h.noteLoss(h.base.box.RanOutOfMemory())
	}
	return h.lost
}

// Died returns a channel that is closed when an open session's sandbox dies. It is nil while the session is paused.
func (s *Session) Died() <-chan struct{} {
	if s.held.checkpoint != "" {
		return nil
	}
	return s.held.base.box.Done()
}

// Idled returns the cause to pass to Close for a held sandbox that has not been used for its idle_seconds.
func Idled(job *jobs.Job) error {
	return endWith(jobs.StatusTimeout, "The sandbox was idle for %g s (idle_seconds).", job.IdleSeconds)
}

// Expired returns the cause with which to end a held sandbox's context, and to close it, when its life is over.
func Expired() error {
	return endWith(jobs.StatusTimeout, "The sandbox reached its longest life (limits.total_seconds, or the lifetime that was set later).")
}

// Close destroys the session's sandboxes and returns the job's outcome. cause says why the session ends.
// If that is the job's own doing, such as a failed set-up or a passed limit, it becomes the outcome's
// status. Any other cause is returned as the error, together with the events and output so far.
func (s *Session) Close(cause error) (Run, error) {
	if !s.opened.IsZero() {
		s.attempt.run.Outcome.Usage.WallMS = time.Since(s.opened).Milliseconds()
	}
	if s.held != nil {
		s.held.setBackground(false) // Even killed processes need CPU time to end.
	}
	s.attempt.cleanUp()
	if s.held != nil {
		s.held.removeCheckpoint()
		s.held.auditBackground()
	}
	return s.attempt.finish(cause)
}
