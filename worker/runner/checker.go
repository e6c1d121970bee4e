package runner

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"time"

	"example.com/kiln/jobs"
	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/wire"
)

// checkerMemoryMB is a checker's own, whatever the job may have. Its other limits are the defaults.
const checkerMemoryMB = 1024

// check runs the job's checker on one output, and returns its objection, if it has one.
func (a *attempt) check(ctx context.Context, input, expected, actual []byte) (string, error) {
	limits, err := jobs.Limits{MemoryMB: checkerMemoryMB, CompileMemoryMB: checkerMemoryMB}.Resolve(jobs.Limits{})
	if err != nil {
		return "", err
	}
	var compileOutput string
	result, err := a.runChecker(ctx, limits, &compileOutput, []sandbox.File{
		{Path: "input", Mode: 0o644, Data: input},
		{Path: "expected", Mode: 0o644, Data: expected},
		{Path: "actual", Mode: 0o644, Data: actual},
	})
	if early, ok := errors.AsType[*earlyEnd](err); ok {
		a.run.Outcome.CompileOutput += compileOutput
		return "", endWith(jobs.StatusCheckerError, "The checker failed: %s", early.message)
	} else if err != nil {
		return "", err
	}

	said := cmp.Or(lastLine(a.secrets.mask(result.Stdout)), lastLine(a.secrets.mask(result.Stderr)))
	execution := describe(result, limits)
	switch {
	case execution.Status == jobs.StatusOK:
		return "", nil
	case execution.Status == jobs.StatusRuntimeError && result.Code == 1:
		return "The checker rejected the output." + said, nil
	default:
		return "", endWith(jobs.StatusCheckerError, "The checker failed: %s%s", execution.Message, said)
	}
}

func (a *attempt) runChecker(ctx context.Context, limits jobs.Limits, compileOutput *string, files []sandbox.File) (sandbox.Result, error) {
	if a.checker == nil {
		job := &jobs.Job{Language: a.job.Checker.Language, Code: &a.job.Checker.Code, Limits: limits}
		for _, file := range files {
			job.Args = append(job.Args, path.Join(wire.TempDir, file.Path))
		}
		if err := a.buildChecker(ctx, job, compileOutput); err != nil {
			return sandbox.Result{}, err
		}
	}
	if a.checking > a.job.Limits.TotalSeconds.Duration() {
		return sandbox.Result{}, endWith(jobs.StatusTimeout, "It ran for more than %g s in all (limits.total_seconds).", a.job.Limits.TotalSeconds)
	}
	defer func(began time.Time) { a.checking += time.Since(began) }(time.Now())
	if err := a.checker.prepare(ctx); err != nil {
		return sandbox.Result{}, blame(err)
	}
	if err := a.checker.box.Put(ctx, wire.TempDir, files); err != nil {
		return sandbox.Result{}, blame(err)
	}
	return a.checker.runPrepared(ctx, sandbox.Command{
		Wall: limits.WallSeconds.Duration(), CPU: limits.CPUSeconds.Duration(), OutputBytes: int64(limits.OutputBytes),
	})
}

func (a *attempt) buildChecker(ctx context.Context, job *jobs.Job, compileOutput *string) error {
	language, err := a.config.Languages.Find(job.Language)
	if err != nil {
		return fmt.Errorf("this worker lacks the checker's language: %w", err)
	}
	image, err := a.config.Images.Get(ctx, language.Image)
	if err != nil {
		return fmt.Errorf("image %s: %w", language.Image, err)
	}
	checker, err := a.build(ctx, job, image, nil, compileOutput)
	if err != nil {
		return err
	}
	checker.purpose, checker.repeats = purposeCheck, a.job.Cases != nil
	a.checker = checker
	return nil
}

// lastLine quotes the end of what a checker wrote, to follow a sentence.
func lastLine(output []byte) string {
	output = bytes.TrimSpace(output)
	if len(output) == 0 {
		return ""
	}
	return fmt.Sprintf(" It said: %.200q", output[bytes.LastIndexByte(output, '\n')+1:])
}
