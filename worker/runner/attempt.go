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

// attempt is the state of one job or step while it runs, and the outcome so far.
type attempt struct {
	*Runner
	task      Task
	job       *jobs.Job
	sandboxes sandboxProvider
	run       Run

	cases []jobs.Case // It is nil if the job has none.
	// judged says whether the outcome has a verdict.
	judged bool
	stages []*stage
	image  sandbox.Image
	// checker and interactor are built when first needed.
	checker, interactor *checker

	clock   clock
	blobs   blobCache
	secrets secrets
	audited auditState
	// origin is the snapshot that the job starts from, for as long as a new sandbox may need it.
	origin *openedOrigin
	// mounted has the layers of changes that each of the job's sandboxes starts with.
	mounted []string
	// releaseImage, if set, lets the job's image be evicted.
	releaseImage func()
	// changes are applied to each of the job's new sandboxes, before its layers.
	changes []savedChanges
	// layers are the archives. They are placed before the job's files.
	layers []layer
	setup  *setupcache.Entry // It stays open while changes or mounted need it.
	// denial describes the first connection that the job's network denied.
	denial string
	// note is appended to the outcome's message.
	note string

	startTime, compileTime, setupTime, checkTime time.Duration
}

func (r *Runner) newAttempt(task Task, sandboxes sandboxProvider, secrets secrets) *attempt {
	a := &attempt{Runner: r, task: task, sandboxes: sandboxes, secrets: secrets, audited: newAuditState()}
	a.job = &a.task.Job
	a.clock = startClock(a.job.Limits.TotalSeconds.Duration())
	a.run.Outcome.Backend = r.config.Backend.Name()
	return a
}

// execute loads the job's program, runs and judges it, and collects its files.
func (a *attempt) execute(ctx context.Context) error {
	if a.task.Build != nil {
		return a.runBuild(ctx)
	}
	program, err := a.load(ctx)
	if err != nil {
		return err
	}
	return a.blameRoot(a.runProgram(ctx, program))
}

func (a *attempt) runProgram(ctx context.Context, program *stage) (err error) {
	switch {
	case !a.job.Runs():
		a.run.Outcome.Status = jobs.StatusOK
		err = asJobFault(program.prepare(ctx))
	case a.cases != nil:
		err = a.runCases(ctx, program, a.cases)
	default:
		err = a.runOnce(ctx, program)
	}
	if err != nil {
		return err
	}
	return a.collect(ctx, program)
}

// load reads the job's inputs, runs its set-up and its compiler, and returns the stage of its program.
func (a *attempt) load(ctx context.Context) (*stage, error) {
	a.judged = a.job.Judged()
	if err := a.loadCases(ctx); err != nil {
		return nil, err
	}
	image, err := a.sandboxes.image(ctx, a)
	if err != nil {
		return nil, fmt.Errorf("image %s: %w", a.job.Image, err)
	}
	a.image, a.run.Outcome.Image = image, image.String()

	files, err := a.loadFiles(ctx)
	if err != nil {
		return nil, err
	}
	if a.job.Setup != nil {
		files, err = a.setUp(ctx, image, files)
		if err != nil {
			return nil, err
		}
	}
	program, err := a.build(ctx, a.job, image, files, &a.run.Outcome.CompileOutput)
	if err != nil {
		return nil, err
	}
	if a.job.Interactor != nil {
		program.startCold()
	}
	return program, program.connect(a.job.Network)
}

// findImage may have to build the image, so it does not count against total_seconds.
func (a *attempt) findImage(ctx context.Context, name string, root bool) (sandbox.Image, error) {
	resume := a.clock.pause()
	defer resume()
	image, err := a.config.Images.Get(ctx, name)
	if err != nil || !root {
		return image, err
	}
	return a.config.Images.WithOwners(ctx, image)
}

// openImage returns the image that the worker has pulled for the job. Preparing it does not count against total_seconds.
func (a *attempt) openImage(ctx context.Context) (image sandbox.Image, err error) {
	resume := a.clock.pause()
	defer resume()
	image, a.releaseImage, err = a.task.Image(ctx)
	a.judged = a.judged && err == nil // Otherwise the job has had no chance to be right.
	return image, err
}

// runOnce runs a job that has no cases.
func (a *attempt) runOnce(ctx context.Context, program *stage) error {
	stale, err := a.staleReports(ctx, program)
	if err != nil {
		return err
	}
	a.clock.extendGrace(program.reportGrace())
	only := jobs.Case{Stdin: a.job.Stdin, ExpectedStdout: a.job.ExpectedStdout}
	result, err := a.runCase(ctx, program, program.run, only, a.clock.total)
	result.Truncated = result.Truncated || a.run.Outcome.Truncated
	a.run.Outcome.Execution = result.Execution
	if err != nil || a.job.JUnit == "" {
		return err
	}
	return a.judgeReports(ctx, program, stale)
}

// finish completes the outcome of an attempt that ended with err. A jobFault becomes its status, and any other error is returned.
func (a *attempt) finish(err error) (Run, error) {
	if fault, ok := errors.AsType[*jobFault](err); ok {
		a.recordFault(fault)
		err = nil
	}
	outcome := &a.run.Outcome
	if len(a.job.Groups) > 0 && outcome.Verdict != "" {
		outcome.ScoreGroups(a.job.Groups, a.cases)
	}
	outcome.Usage.StartMS = a.startTime.Milliseconds()
	outcome.Usage.CompileMS = a.compileTime.Milliseconds()
	outcome.Usage.SetupMS = a.setupTime.Milliseconds()
	if a.denial != "" && outcome.Message != "" {
		outcome.Message += " " + a.denial
	}
	if a.note != "" {
		outcome.Message = joinSentences(outcome.Message, a.note)
	}
	if !a.keepsOutput(&outcome.Execution) {
		outcome.SetOutput(nil, nil)
		outcome.Displays, outcome.Mismatch = nil, nil
	}
	// Test runners report failures with an exit code, so the status alone looks like a crash.
	testsExited := a.job.Tests != nil && outcome.Status == jobs.StatusRuntimeError && outcome.Signal == ""
	outcome.TestsFailed = outcome.Verdict == jobs.VerdictFailed && (testsExited || outcome.Report != nil && outcome.Report.Failed > 0)
	return a.run, err
}

func (a *attempt) recordFault(fault *jobFault) {
	outcome := &a.run.Outcome
	outcome.Status, outcome.Message, outcome.Verdict = fault.status, fault.message, ""
	if fault.status == jobs.StatusCheckerError {
		return // A broken checker gives no verdict, and its output was masked before it was quoted.
	}
	outcome.Message = a.secrets.maskText(fault.message)
	if a.judged && fault.status != jobs.StatusCancelled && fault.status != jobs.StatusInfraError {
		outcome.Verdict = jobs.VerdictFailed
	}
}

func (a *attempt) keepsOutput(execution *jobs.Execution) bool {
	return a.job.Output != jobs.OutputNone && (a.job.Output != jobs.OutputFailed || !execution.Good())
}

// cleanUp gives up the attempt's sandboxes, its image and its entry in the set-up cache.
func (a *attempt) cleanUp() {
	for _, s := range a.stages {
		s.discard()
	}
	a.closeOrigin()
	if a.releaseImage != nil {
		a.releaseImage()
	}
	if a.setup != nil {
		a.setup.Close()
	}
}

func joinSentences(first, second string) string {
	if first == "" {
		return second
	}
	return first + " " + second
}
