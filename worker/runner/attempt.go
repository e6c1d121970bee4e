package runner

import (
	"context"
	"fmt"
	"time"

	"example.com/kiln/jobs"
)

// attempt is the state of one Run.
type attempt struct {
	*Runner
	task Task
	job  *jobs.Job
	run  Run

	// judged says whether the outcome has a verdict.
	judged  bool
	stages  []*stage
	checker *stage // Built when first needed.

	starting, compiling time.Duration
}

func (a *attempt) execute(ctx context.Context) error {
	a.judged = a.job.Judged()
	cases, err := a.loadCases(ctx)
	if err != nil {
		return err
	}
	image, err := a.config.Images.Get(ctx, a.job.Image)
	if err != nil {
		return fmt.Errorf("image %s: %w", a.job.Image, err)
	}
	a.run.Outcome.Image = image.String()

	files, err := a.loadFiles(ctx)
	if err != nil {
		return err
	}
	program, err := a.build(ctx, a.job, image, files, &a.run.Outcome.CompileOutput)
	if err != nil {
		return err
	}
	if cases != nil {
		err = a.runCases(ctx, program, cases)
	} else {
		err = a.runOnce(ctx, program)
	}
	if err != nil {
		return err
	}
	return a.collect(ctx, program)
}

// runOnce runs a job that has no cases.
func (a *attempt) runOnce(ctx context.Context, program *stage) error {
	only := jobs.Case{Stdin: a.job.Stdin, ExpectedStdout: a.job.ExpectedStdout}
	result, err := a.runCase(ctx, program, only, a.job.Limits.WallSeconds.Duration())
	a.run.Outcome.Execution = result.Execution
	return err
}

func (a *attempt) endEarly(end *earlyEnd) {
	outcome := &a.run.Outcome
	outcome.Status, outcome.Message, outcome.Verdict = end.status, end.message, ""
	if a.judged && end.status != jobs.StatusCheckerError {
		outcome.Verdict = jobs.VerdictFailed
	}
}

func (a *attempt) finish() {
	outcome := &a.run.Outcome
	outcome.Usage.StartMS = a.starting.Milliseconds()
	outcome.Usage.CompileMS = a.compiling.Milliseconds()
	if !a.keepsOutput(&outcome.Execution) {
		outcome.SetOutput(nil, nil)
	}
}

func (a *attempt) keepsOutput(execution *jobs.Execution) bool {
	return a.job.Output != jobs.OutputNone && (a.job.Output != jobs.OutputFailed || !execution.Good())
}

func (a *attempt) discardSandboxes() {
	for _, s := range a.stages {
		s.discard()
	}
}
