package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"example.com/kiln/jobs"
	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/wire"
)

// sharedProcess runs a job's cases in one process, for case_process "shared". Only a case that
// passes there counts. Any other is run again, in a fresh process in a new sandbox.
type sharedProcess struct {
	program *stage
	// running says that the program's sandbox may still have the process.
	running bool

	passed, failed int
	// wasted is the time that the failed cases took, which does not count against total_seconds.
	wasted time.Duration
}

// planSharedProcess gives the stage the command of its language's shared process, and the files that it needs.
func (s *stage) planSharedProcess(values scope, recipe jobs.Recipe) (err error) {
	limited := values.limitedTo(s.spec)
	if s.sharedArgv, err = limited.expandList(recipe.Shared); err != nil {
		return fmt.Errorf("language definition: %w", err)
	}
	for _, file := range limited.supportFiles() {
		if !slices.ContainsFunc(s.support, func(has sandbox.File) bool { return has.Path == file.Path }) {
			s.support = append(s.support, file)
		}
	}
	return nil
}

// runCase is attempt.runCase.
func (p *sharedProcess) runCase(ctx context.Context, c jobs.Case, timeLeft time.Duration) (jobs.CaseResult, error) {
	a := p.program.attempt
	if len(c.Args) == 0 && p.pays() {
		result, passed := p.try(ctx, c, timeLeft)
		if passed || ctx.Err() != nil {
			return result, context.Cause(ctx)
		}
	}
	if p.running {
		// A reset would not end the process, and a new sandbox has a paused interpreter again.
		p.program.discard()
		p.running, p.program.used = false, false
	}
	return a.runCase(ctx, p.program, p.program.run, c, timeLeft)
}

// try runs a case in the shared process. Unless it passes, the attempt keeps nothing of it but the audit events.
func (p *sharedProcess) try(ctx context.Context, c jobs.Case, timeLeft time.Duration) (result jobs.CaseResult, passed bool) {
	a := p.program.attempt
	leftBefore, checkTime, judged, follow := a.clock.left(), a.checkTime, a.judged, a.task.Follow
	a.task.Follow = nil
	result, err := a.runCase(ctx, p.program, p.run, c, timeLeft)
	a.task.Follow = follow

	switch {
	case errors.Is(err, errPipedStdin):
	case err != nil || !result.Good() || !p.running:
		spent := leftBefore - a.clock.left()
		a.clock.refund(spent)
		a.checkTime, a.judged = checkTime, judged
		p.failed, p.wasted, p.running = p.failed+1, p.wasted+spent, true
	default:
		p.passed, passed = p.passed+1, true
		for stream, data := range map[sandbox.Stream][]byte{sandbox.Stdout: result.StdoutBytes(), sandbox.Stderr: result.StderrBytes()} {
			if follow != nil && len(data) > 0 {
				follow(stream, data)
			}
		}
	}
	return result, passed
}

var errPipedStdin = errors.New("the input is too long for the file that the shared process reads")

// pays says whether sharing is still worth trying. A failure costs about as much as several passes save.
// The bound on wasted time also bounds how far a job can outlast its total_seconds.
func (p *sharedProcess) pays() bool {
	const passesPerFailure, wastedShare = 4, 10
	return p.failed <= 1+p.passed/passesPerFailure && p.wasted < p.program.clock.total/wastedShare
}

// run is stage.run in the shared process, which it starts if need be.
func (p *sharedProcess) run(ctx context.Context, command sandbox.Command) (sandbox.Result, error) {
	s := p.program
	if s.spec.PipesStdin(len(command.Stdin)) {
		return sandbox.Result{}, errPipedStdin
	}
	if !p.running {
		if err := s.prepare(ctx); err != nil {
			return sandbox.Result{}, asJobFault(err)
		}
	}
	command.Start, command.Argv, command.Env, command.Dir = wire.StartShared, slices.Concat(s.sharedArgv, s.args), s.env.list(), s.dir
	s.used, s.forked = true, false
	result, err := s.sandboxes.run(ctx, s, command)
	p.running = s.box.Warm()
	return result, err
}
