package runner

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"path"

	"example.com/kiln/jobs"
	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/wire"
)

// checkerMemoryMB is a checker's memory limit, whatever the job's is. Its other limits are the defaults.
const checkerMemoryMB = 1024

// checkerFiles are the names of a checker's arguments, in order.
var checkerFiles = []string{"input", "expected", "actual"}

// checker is a job's checker, ready to run.
type checker struct {
	*stage
	limits jobs.Limits
	errors checkerErrors
}

// check runs the job's checker on one output, and returns why it rejects the output, or "" if it accepts it.
func (a *attempt) check(ctx context.Context, input, expected, actual []byte) (string, error) {
	rejection, err := a.runChecker(ctx, input, expected, actual)
	if fault, ok := errors.AsType[*jobFault](err); ok {
		return "", endWith(jobs.StatusCheckerError, "The checker failed: %s", fault.message)
	}
	return rejection, err
}

func (a *attempt) runChecker(ctx context.Context, input, expected, actual []byte) (string, error) {
	if a.checker == nil {
		if err := a.buildChecker(ctx); err != nil {
			return "", err
		}
	}
	result, err := a.checker.runOn(ctx, input, expected, actual)
	if err != nil || result.Succeeded() {
		return "", err
	}
	broken, err := a.checker.isBroken(ctx, result, input, expected)
	if err != nil {
		return "", err
	}

	quote := a.checker.quote(result, broken)
	message := describe(result, a.checker.limits).Message
	switch {
	case broken:
		return "", endWith(jobs.StatusCheckerError, "%s%s", message, quote)
	case rejects(result):
		return "The checker rejected the output." + quote, nil
	default:
		return "The checker accepts the expected output, but failed on this one: " + message + quote, nil
	}
}

// rejects says whether a checker exited with 1, which many runtimes also do for an uncaught error.
func rejects(result sandbox.Result) bool { return exited(result) && result.Code == 1 }

func exited(result sandbox.Result) bool {
	return result.StartError == "" && result.Limit == "" && !result.Crashed && result.Signal == 0
}

// runOn runs the checker on the contents of checkerFiles. If there are fewer contents than files, the last files do not exist.
func (c *checker) runOn(ctx context.Context, contents ...[]byte) (sandbox.Result, error) {
	leftBefore := c.clock.left()
	defer func() { c.checkTime += leftBefore - c.clock.left() }()
	if !c.repeats {
		c.discard() // Only a stage that repeats can be reset, so this run needs a new sandbox.
	}
	if err := c.prepare(ctx); err != nil {
		return sandbox.Result{}, asJobFault(err)
	}
	var files []sandbox.File
	for i, data := range contents {
		files = append(files, sandbox.File{Path: checkerFiles[i], Mode: 0o644, Data: data})
	}
	if err := c.box.Put(ctx, wire.TempDir, files); err != nil {
		return sandbox.Result{}, asJobFault(err)
	}
	return c.runPrepared(ctx, sandbox.Command{
		Wall: c.limits.WallSeconds.Duration(), CPU: c.limits.CPUSeconds.Duration(), OutputBytes: int64(c.limits.OutputBytes),
	})
}

func (a *attempt) buildChecker(ctx context.Context) error {
	limits, err := jobs.Limits{MemoryMB: checkerMemoryMB, CompileMemoryMB: checkerMemoryMB}.Resolve(jobs.Limits{})
	if err != nil {
		return err
	}
	job := &jobs.Job{Language: a.job.Checker.Language, Code: &a.job.Checker.Code, Limits: limits}
	for _, name := range checkerFiles {
		job.Args = append(job.Args, path.Join(wire.TempDir, name))
	}
	language, err := a.config.Languages.Find(job.Language)
	if err != nil {
		return fmt.Errorf("this worker lacks the checker's language: %w", err)
	}
	patterns, err := checkerErrorsOf(language)
	if err != nil {
		return err
	}
	image, err := a.findImage(ctx, language.Image, false)
	if err != nil {
		return fmt.Errorf("image %s: %w", language.Image, err)
	}
	var compileOutput string
	program, err := a.build(ctx, job, image, nil, &compileOutput)
	if err != nil {
		a.run.Outcome.CompileOutput += compileOutput
		return err
	}
	program.purpose, program.repeats = purposeCheck, a.job.Cases != nil
	a.checker = &checker{stage: program, limits: limits, errors: patterns}
	return nil
}

// quote returns a sentence that quotes the line of output which best explains a failed run.
// It masks the output before it shortens it, so that no part of a secret is left.
func (c *checker) quote(result sandbox.Result, broken bool) string {
	stdout, _ := c.secrets.set.Apply(result.Stdout, result.Truncated, math.MaxInt)
	stderr, _ := c.secrets.set.Apply(result.Stderr, result.Truncated, math.MaxInt)
	texts := [][]byte{stdout, c.errors.find(stderr), stderr}
	if broken {
		texts[0], texts[1] = texts[1], texts[0]
	}
	for _, text := range texts {
		text = bytes.TrimSpace(text)
		if len(text) > 0 {
			return fmt.Sprintf(" It said: %.200q", text[bytes.LastIndexByte(text, '\n')+1:])
		}
	}
	return ""
}
