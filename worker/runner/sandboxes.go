package runner

import (
	"context"
	"slices"

	"example.com/kiln/jobs"
	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/wire"
)

// sandboxProvider is all that differs between a job, whose stages get freshSandboxes,
// and a step, whose stages share one heldSandbox. An attempt is given one when it is made.
type sandboxProvider interface {
	// image returns the image that the attempt's job runs on.
	image(ctx context.Context, a *attempt) (sandbox.Image, error)
	// recipe says how to compile and run the job's code.
	recipe(job *jobs.Job, language *jobs.Language) jobs.Recipe
	// adapt adjusts the stage of a job's code to the sandbox that it will get.
	adapt(program *stage, code programCode) error
	// prepare gives the stage a sandbox that has the stage's files.
	prepare(ctx context.Context, s *stage) error
	// run runs one command in the stage's prepared sandbox.
	run(ctx context.Context, s *stage, command sandbox.Command) (sandbox.Result, error)
	// discard ends the stage's use of its sandbox.
	discard(s *stage)
}

// freshSandboxes gives each stage a never-used sandbox from the pool. Every run finds the same files
// and no other process. A lost sandbox costs only the run that it was lost in, since the next gets a new one.
type freshSandboxes struct{}

func (freshSandboxes) image(ctx context.Context, a *attempt) (sandbox.Image, error) {
	if a.job.Snapshot != "" {
		return a.openOrigin(ctx)
	}
	if a.task.Image != nil {
		return a.openImage(ctx)
	}
	return a.findImage(ctx, a.job.Image, a.job.NeedsRoot())
}

func (freshSandboxes) recipe(job *jobs.Job, language *jobs.Language) jobs.Recipe {
	return language.RecipeFor(job)
}

func (freshSandboxes) adapt(program *stage, code programCode) error {
	if len(code.recipe.Compile) > 0 || program.forks() {
		return nil
	}
	return program.planWarmStart(code)
}

func (f freshSandboxes) prepare(ctx context.Context, s *stage) error {
	if s.box != nil && !s.used {
		return nil
	}
	if s.box != nil && s.resettable() {
		// A program can make a reset fail in many ways, and a new sandbox mends them all.
		if err := s.reset(ctx); err == nil {
			return nil
		}
	}
	f.discard(s)
	box, pooled, err := s.takeSandbox(ctx)
	if err != nil {
		return err
	}
	s.box, s.used = box, false
	s.auditSandbox(s.purpose, box, pooled)
	if s.repeats {
		box.ExpectManyRuns()
	}
	if err := s.applyChanges(ctx); err != nil {
		return err
	}
	if err := s.setFirstUser(ctx); err != nil {
		return err
	}
	if err := s.placeSupport(ctx); err != nil {
		return err
	}
	return s.placeFiles(ctx)
}

func (freshSandboxes) run(ctx context.Context, s *stage, command sandbox.Command) (sandbox.Result, error) {
	return s.runAudited(ctx, command)
}

func (freshSandboxes) discard(s *stage) {
	if s.box != nil {
		s.pool.Discard(s.box)
		s.box = nil
	}
}

// takeSandbox gets a sandbox from the pool. The wait for a stage's first sandbox does not count against
// total_seconds. The wait for a replacement does, since the job made it necessary.
func (s *stage) takeSandbox(ctx context.Context) (box *sandbox.Sandbox, pooled bool, err error) {
	if !s.used {
		resume := s.clock.pause()
		defer resume()
	}
	if s.forks() {
		return s.takeFork(ctx)
	}
	return s.pool.Take(ctx, s.spec)
}

// resettable says whether reset could undo the last run. It cannot bring back a paused interpreter.
func (s *stage) resettable() bool {
	lostInterpreter := s.forked && !s.box.Warm()
	return s.box.Alive() && s.onlyScratch() && !lostInterpreter
}

// onlyScratch says whether the stage's files are all that its sandbox can have changed. A reset cannot undo writes to
// the image's directories, nor what root did to the agent, and does not bring back what was mounted or restored.
func (s *stage) onlyScratch() bool {
	return len(s.spec.Writable) == 0 && !s.spec.Disk && !s.spec.Root && len(s.spec.Layers) == 0 && !s.spec.Image.ScratchFiles && !s.forks()
}

// reset undoes what the last run did.
func (s *stage) reset(ctx context.Context) error {
	wiped, err := s.box.Reset(ctx)
	if err != nil || !wiped {
		return err
	}
	if err := s.applyChanges(ctx); err != nil {
		return err
	}
	return s.placeFiles(ctx)
}

// placeSupport gives a new sandbox the language's support files, and a paused interpreter if several runs will fork it.
func (s *stage) placeSupport(ctx context.Context) error {
	if s.box.Warm() {
		return nil // The snapshot had both.
	}
	if s.warm != nil && s.repeats {
		// This comes before the job's files, because an interpreter that failed to pause would run them.
		if err := s.box.Prestart(ctx, *s.warm); err != nil {
			return err
		}
	}
	return s.box.Put(ctx, wire.SupportDir, s.support)
}

func (s *stage) placeFiles(ctx context.Context) error {
	layers := s.layers
	// A layer without files still makes its directory.
	if len(s.files) > 0 || s.hasOwnWorkdir() {
		layers = append(slices.Clip(layers), layer{s.dir, sandbox.TreeOf(s.files)})
	}
	for _, layer := range layers {
		if err := s.putLayer(ctx, layer); err != nil {
			return err
		}
	}
	if s.repeats && s.onlyScratch() {
		return s.box.Mark(ctx)
	}
	return nil
}
