package runner

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"example.com/kiln/jobs"
	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/egress"
	"example.com/kiln/sandbox/wire"
)

// purpose says in the audit log what a sandbox was for.
type purpose string

const (
	purposeRun     purpose = "run"
	purposeCompile purpose = "compile"
	purposeSetup   purpose = "setup"
	purposeCheck   purpose = "check"
)

// stage is a program with its files, and the sandbox that it runs in. Every run
// finds the same files and no other process, in a new sandbox if need be.
type stage struct {
	*attempt
	purpose purpose
	spec    sandbox.Spec
	dir     string
	argv    []string
	env     environment
	layers  []layer
	files   []sandbox.File
	support []sandbox.File
	// proof is what the program's tests reply when they end. It is empty if there are none.
	proof []byte
	// outOfMemory, if set, matches the last words of a runtime whose heap is full.
	outOfMemory *regexp.Regexp
	// warm, if set, can stand in for a new process of argv.
	warm  *sandbox.Warm
	proxy *egress.Proxy // Nil without a network.
	// repeats says that there will be several runs.
	repeats bool
	// session, if the code runs in one, is the start of argv.
	session []string

	box *sandbox.Sandbox
	// used says that the sandbox has run the program, and forking that its interpreter was paused then.
	used, forking bool
}

// run runs the program once. command gives the limits and the input; its Argv follows the stage's.
func (s *stage) run(ctx context.Context, command sandbox.Command) (sandbox.Result, error) {
	if err := s.prepare(ctx); err != nil {
		return sandbox.Result{}, blame(err)
	}
	return s.runPrepared(ctx, command)
}

func (s *stage) runPrepared(ctx context.Context, command sandbox.Command) (sandbox.Result, error) {
	if s.warm != nil && s.box.Warm() && len(command.Argv) == 0 {
		command.Start = wire.StartResume
		if s.repeats {
			command.Start = wire.StartFork
		}
	}
	command.Argv, command.Env, command.Dir = slices.Concat(s.argv, command.Argv), s.env.list(), s.dir
	s.used, s.forking = true, command.Start == wire.StartFork

	s.auditCommand(s.purpose, command)
	if s.proxy != nil {
		if s.holder != nil {
			s.proxy = s.holder.proxy // Its caps span all steps.
		}
		command.Proxy = s.proxy.Serve
		defer s.auditEgress()
	}
	command.KeepOthers = s.holder != nil
	result, err := s.box.Run(ctx, command)
	s.auditKill(s.purpose, result, err)
	if s.session != nil && err == nil {
		s.noteVariables(ctx, result)
	}
	if s.holder != nil && err == nil && !s.box.Alive() {
		s.holder.noteDeath(result.Limit == wire.LimitMemory)
	}
	return result, err
}

// prepare leaves the stage with a sandbox that holds its files and nothing else.
func (s *stage) prepare(ctx context.Context) error {
	defer func(began time.Time) { s.starting += time.Since(began) }(time.Now())
	if s.holder != nil {
		return s.borrow(ctx)
	}
	if s.box != nil && (!s.used || s.reuse(ctx)) {
		return nil
	}
	s.discard()
	box, pooled, err := s.takeSandbox(ctx)
	if err != nil {
		return err
	}
	s.box, s.used = box, false
	s.auditSandbox(s.purpose, box, pooled)

	if !box.Warm() { // Otherwise the support files are there.
		if s.warm != nil && s.repeats {
			// Before the files: an interpreter that failed to pause would run them.
			err = box.Prestart(ctx, *s.warm)
		}
		if err == nil {
			err = box.Put(ctx, wire.SupportDir, s.support)
		}
		if err != nil {
			return err
		}
	}
	return s.placeFiles(ctx)
}

// takeSandbox gets a new sandbox. Only the wait for one that replaces another is the job's own time.
func (s *stage) takeSandbox(ctx context.Context) (box *sandbox.Sandbox, pooled bool, err error) {
	if !s.used {
		defer s.clock.pause()()
	}
	return s.pool.Take(ctx, s.spec)
}

// reuse undoes what the last run did, and says whether that worked. A program
// can make it fail in many ways, and a new sandbox mends them all.
func (s *stage) reuse(ctx context.Context) bool {
	if !s.box.Alive() || len(s.spec.Writable) > 0 || s.forking && !s.box.Warm() {
		return false
	}
	wiped, err := s.box.Reset(ctx)
	if err == nil && wiped {
		err = s.placeFiles(ctx)
	}
	return err == nil
}

func (s *stage) placeFiles(ctx context.Context) error {
	layers := s.layers
	// With no files, the layer still makes the directory.
	if len(s.files) > 0 || s.dir != jobs.DefaultWorkdir && s.job.CanWrite(s.dir) {
		layers = append(slices.Clip(layers), layer{s.dir, sandbox.TreeOf(s.files)})
	}
	for _, layer := range layers {
		err := s.box.PutTree(ctx, layer.dir, layer.tree)
		if refused, ok := errors.AsType[*sandbox.RefusedError](err); ok {
			return endWith(jobs.StatusSetupError, "The job's files could not be placed (%s); limits.disk_mb is %d.", refused.Reason, s.spec.DiskBytes>>20)
		} else if err != nil {
			return err
		}
	}
	if s.repeats {
		return s.box.Mark(ctx)
	}
	return nil
}

// blame tells a failure to prepare that is the job's own doing from one that is kiln's.
func blame(err error) error {
	if refused, ok := errors.AsType[*sandbox.RefusedError](err); ok && strings.HasPrefix(refused.Reason, wire.WritableRefusal) {
		return endWith(jobs.StatusSetupError, "The sandbox cannot have the %s.", refused.Reason)
	}
	if errors.Is(err, sandbox.ErrOutOfMemory) {
		return endWith(jobs.StatusMemoryLimit, "The job's files alone take more than its memory (limits.memory_mb).")
	}
	return err
}

func (s *stage) discard() {
	if s.box != nil && s.holder == nil {
		s.pool.Discard(s.box)
		s.box = nil
	}
}
