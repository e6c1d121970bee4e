package runner

import (
	"context"
	"errors"
	"time"

	"example.com/kiln/jobs"
	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/wire"
)

// Step is a job to run in a held sandbox.
type Step struct {
	// Task's job has been through jobs.Rules.ResolveStep.
	Task
	// Finish is called once, with what Run would have returned. Its error ends the sandbox.
	Finish func(Run, error) error
}

// holder is a held sandbox. The stages of its steps borrow it, and nothing is undone between them.
type holder struct {
	*stage
	// fate says why the sandbox died, once it has.
	fate error
	// sessions holds the languages that have an interpreter with variables in it.
	sessions map[string]bool
	// scaffolding holds the paths of the files that go when the step ends.
	scaffolding []string
}

// hold runs steps in the stage's sandbox until something ends it, which the error tells.
func (a *attempt) hold(ctx context.Context, held *stage) error {
	if err := held.prepare(ctx); err != nil {
		return blame(err)
	}
	defer func(began time.Time) { a.run.Outcome.Usage.WallMS = time.Since(began).Milliseconds() }(time.Now())
	life, idle := a.job.Limits.TotalSeconds, a.job.IdleSeconds
	ctx, cancel := context.WithTimeoutCause(ctx, life.Duration(),
		endWith(jobs.StatusTimeout, "The sandbox reached its longest life of %g s (limits.total_seconds).", life))
	defer cancel()
	idled := endWith(jobs.StatusTimeout, "The sandbox was idle for %g s (idle_seconds).", idle)

	h := &holder{stage: held, sessions: map[string]bool{}}
	for h.fate == nil && ctx.Err() == nil {
		waiting, cancel := context.WithTimeoutCause(ctx, idle.Duration(), idled)
		step, err := a.task.NextStep(waiting)
		if cancel(); err == nil {
			err = step.Finish(h.runStep(ctx, step.Task))
		}
		if err != nil {
			return err
		}
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return h.fate
}

func (h *holder) runStep(ctx context.Context, task Task) (Run, error) {
	sandboxJob, job := h.job, &task.Job
	if refusal, ok := h.rememberSecrets(job); !ok {
		return refusal, nil
	}
	own := environment{}.with(job.Env, job.Secrets)
	job.Env, job.Secrets = environment{}.with(sandboxJob.Env, sandboxJob.Secrets, own), nil
	job.Network = sandboxJob.Network

	step := &attempt{Runner: h.Runner, task: task, job: job, holder: h, secrets: h.secrets}
	// What opened the sandbox is recorded with the first step, and so outlasts a worker that dies.
	whole := &h.attempt.run
	step.run.Events, whole.Events = whole.Events, nil
	complete := step.complete
	if job.File != nil {
		complete = step.completeFileStep
	}
	run, err := complete(ctx)
	if err != nil && ctx.Err() == nil && !h.box.Alive() {
		h.fate = err
	}
	h.removeScaffolding(ctx)
	usage := &whole.Outcome.Usage
	usage.CPUMS += run.Outcome.Usage.CPUMS
	usage.PeakMemoryBytes = max(usage.PeakMemoryBytes, run.Outcome.Usage.PeakMemoryBytes)
	if h.fate == nil && ctx.Err() == nil && !h.box.Alive() {
		h.noteDeath(run.Outcome.Status == jobs.StatusMemoryLimit)
	}
	if h.fate != nil {
		run.Outcome.Message = sentences(run.Outcome.Message, "The sandbox is gone, with its files and variables.")
	}
	return run, err
}

func (h *holder) noteDeath(outOfMemory bool) {
	if h.fate = endWith(jobs.StatusSandboxCrash, "The sandbox died."); outOfMemory {
		h.fate = endWith(jobs.StatusMemoryLimit, "The sandbox used more than %d MB of memory (limits.memory_mb).", h.job.Limits.MemoryMB)
	}
}

// borrow is prepare for a step: it adds the stage's files to what the sandbox holds.
func (s *stage) borrow(ctx context.Context) error {
	h := s.holder
	if h.fate != nil || s.box != nil {
		return h.fate
	}
	s.box, s.repeats = h.box, false
	// Even with no files, this finds out whether the sandbox has died since the last step.
	err := s.box.PutTree(ctx, wire.SupportDir, sandbox.TreeOf(s.support))
	if err == nil {
		err = s.placeStepFiles(ctx)
	}
	return h.explainLoss(err)
}

// explainLoss returns err, or if that says that the sandbox is lost, how it ended.
func (h *holder) explainLoss(err error) error {
	if errors.Is(err, sandbox.ErrLost) {
		h.noteDeath(errors.Is(err, sandbox.ErrOutOfMemory))
		return h.fate
	}
	return err
}

func sentences(first, second string) string {
	if first == "" {
		return second
	}
	return first + " " + second
}
