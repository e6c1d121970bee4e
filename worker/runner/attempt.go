package runner

import (
	"context"
	"errors"
	"fmt"
	"time"

	"example.com/kiln/jobs"
	"example.com/kiln/sandbox"
	"example.com/kiln/worker/runner/setupcache"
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
	checker *checker // Built when first needed.

	clock   clock
	blobs   blobs
	secrets secrets
	// layers are placed before the job's files: what set-up wrote, and the archive.
	layers []layer
	setup  *setupcache.Entry // Open while layers read from it.
	// denial is the first that the job's network met.
	denial string
	// holder is set for a step of a held sandbox, and remark is added to its message.
	holder *holder
	remark string

	starting, compiling, settingUp, checking time.Duration
}

func (a *attempt) execute(ctx context.Context) error {
	timed, stop := a.startClock(ctx)
	defer stop()
	err := a.runJob(timed)
	switch {
	case err == nil || ctx.Err() != nil:
		return err
	case timed.Err() != nil || errors.Is(err, errOutOfTime):
		return a.outOfTime()
	default:
		return err
	}
}

func (a *attempt) runJob(ctx context.Context) error {
	a.judged = a.job.Judged()
	cases, err := a.loadCases(ctx)
	if err != nil {
		return err
	}
	image, err := a.image(ctx)
	if err != nil {
		return fmt.Errorf("image %s: %w", a.job.Image, err)
	}
	a.run.Outcome.Image = image.String()

	files, err := a.loadFiles(ctx)
	if err != nil {
		return err
	}
	if a.job.Setup != nil {
		resume := a.clock.pause()
		files, err = a.setUp(ctx, image, files)
		resume()
		if err != nil {
			return err
		}
	}
	program, err := a.build(ctx, a.job, image, files, &a.run.Outcome.CompileOutput)
	if err != nil {
		return err
	}
	if err := program.connect(a.job.Network); err != nil {
		return err
	}
	switch {
	case a.job.Held():
		return a.hold(ctx, program)
	case !a.job.Runs():
		err = blame(program.prepare(ctx))
		a.run.Outcome.Status = jobs.StatusOK
	case cases != nil:
		err = a.runCases(ctx, program, cases)
	default:
		err = a.runOnce(ctx, program)
	}
	if err != nil {
		return err
	}
	return a.collect(ctx, program)
}

func (a *attempt) image(ctx context.Context) (sandbox.Image, error) {
	if a.holder != nil {
		return a.holder.spec.Image, nil
	}
	return a.findImage(ctx, a.job.Image)
}

func (a *attempt) findImage(ctx context.Context, name string) (sandbox.Image, error) {
	defer a.clock.pause()()
	return a.config.Images.Get(ctx, name)
}

// runOnce runs a job that has no cases.
func (a *attempt) runOnce(ctx context.Context, program *stage) error {
	stale, err := a.staleReports(ctx, program)
	if err != nil {
		return err
	}
	only := jobs.Case{Stdin: a.job.Stdin, ExpectedStdout: a.job.ExpectedStdout}
	result, err := a.runCase(ctx, program, only, a.clock.total)
	result.Truncated = result.Truncated || a.run.Outcome.Truncated
	a.run.Outcome.Execution = result.Execution
	if err != nil || a.job.JUnit == "" {
		return err
	}
	return a.judgeReports(ctx, program, stale)
}

func (a *attempt) endEarly(end *earlyEnd) {
	outcome := &a.run.Outcome
	outcome.Status, outcome.Message, outcome.Verdict = end.status, end.message, ""
	if end.status != jobs.StatusCheckerError { // What a checker said is masked before it is quoted.
		outcome.Message = a.secrets.maskText(end.message)
	}
	if a.judged && end.status != jobs.StatusCheckerError {
		outcome.Verdict = jobs.VerdictFailed
	}
}

func (a *attempt) finish() {
	outcome := &a.run.Outcome
	outcome.Usage.StartMS = a.starting.Milliseconds()
	outcome.Usage.CompileMS = a.compiling.Milliseconds()
	outcome.Usage.SetupMS = a.settingUp.Milliseconds()
	if a.denial != "" && outcome.Message != "" {
		outcome.Message += " " + a.denial
	}
	if a.remark != "" {
		outcome.Message = sentences(outcome.Message, a.remark)
	}
	if !a.keepsOutput(&outcome.Execution) {
		outcome.SetOutput(nil, nil)
	}
}

func (a *attempt) keepsOutput(execution *jobs.Execution) bool {
	return a.job.Output != jobs.OutputNone && (a.job.Output != jobs.OutputFailed || !execution.Good())
}

func (a *attempt) release() {
	for _, s := range a.stages {
		s.discard()
	}
	if a.setup != nil {
		a.setup.Close()
	}
}
