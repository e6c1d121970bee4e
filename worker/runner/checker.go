package runner

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"path"
	"slices"

	"example.com/kiln/jobs"
	"example.com/kiln/sandbox"
)

// checker is a job's checker or its interactor, ready to run.
type checker struct {
	*stage
	protocol protocol
	limits   jobs.Limits
	errors   checkerErrors
}

// check runs the job's checker on one output, and returns why it rejects the output, or "" if it accepts it.
func (a *attempt) check(ctx context.Context, input, expected, actual []byte) (string, error) {
	rejection, err := a.runChecker(ctx, input, expected, actual)
	return rejection, blameChecker("checker", err)
}

// blameChecker turns a fault of the checker's or the interactor's own program into a checker error.
func blameChecker(role string, err error) error {
	if fault, ok := errors.AsType[*jobFault](err); ok {
		return endWith(jobs.StatusCheckerError, "The %s failed: %s", role, fault.message)
	}
	return err
}

func (a *attempt) runChecker(ctx context.Context, input, expected, actual []byte) (_ string, err error) {
	if a.checker == nil {
		if a.checker, err = a.buildChecker(ctx, a.job.Checker, protocolOf(a.job.Checker).checkerArgs); err != nil {
			return "", err
		}
	}
	c := a.checker
	result, err := c.runOn(ctx, input, expected, actual)
	if err != nil || c.protocol.accepts(result) {
		return "", err
	}
	said := c.readMessage(ctx)
	broken, err := c.isBroken(ctx, result, input, expected)
	if err != nil {
		return "", err
	}

	quote := c.quote(result, said, broken)
	switch {
	case broken:
		return "", endWith(jobs.StatusCheckerError, "%s%s", c.describeEnd(result), quote)
	case c.protocol.rejects(result):
		return "The checker rejected the output." + quote, nil
	default:
		return "The checker accepts the expected output, but failed on this one: " + c.describeEnd(result) + quote, nil
	}
}

func protocolOf(given *jobs.Checker) protocol {
	return protocols[cmp.Or(given.Protocol, jobs.ProtocolKiln)]
}

// describeEnd says how a run ended that neither accepted nor rejected.
func (c *checker) describeEnd(result sandbox.Result) string {
	return cmp.Or(describe(result, c.limits).Message, fmt.Sprintf("The program exited with code 0, where its protocol accepts with %d.", c.protocol.accept))
}

// runOn runs the checker on an input, an expected output and, if it is given, an actual one.
func (c *checker) runOn(ctx context.Context, contents ...[]byte) (sandbox.Result, error) {
	leftBefore := c.clock.left()
	defer func() { c.checkTime += leftBefore - c.clock.left() }()
	command := c.command()
	if c.protocol.actualOnStdin && len(contents) > 2 {
		command.Stdin, contents = contents[2], contents[:2]
	}
	if err := c.place(ctx, contents...); err != nil {
		return sandbox.Result{}, err
	}
	return c.runPrepared(ctx, command)
}

func (c *checker) command() sandbox.Command {
	return sandbox.Command{Wall: c.limits.WallSeconds.Duration(), CPU: c.limits.CPUSeconds.Duration(), OutputBytes: int64(c.limits.OutputBytes)}
}

// place prepares a sandbox with the input, the expected output and the actual one, as far as they are given.
func (c *checker) place(ctx context.Context, contents ...[]byte) error {
	if !c.repeats {
		c.discard() // Only a stage that repeats can be reset, so this run needs a new sandbox.
	}
	if err := c.prepare(ctx); err != nil {
		return asJobFault(err)
	}
	var files []sandbox.File
	add := func(name string, data []byte) {
		files = append(files, sandbox.File{Path: name[len(path.Dir(inputPath))+1:], Mode: 0o644, Data: data})
	}
	for i, data := range contents {
		add([]string{inputPath, expectedPath, actualPath}[i], data)
	}
	if c.protocol.messageFile != "" {
		add(c.protocol.messageFile, nil)
	}
	return asJobFault(c.box.Put(ctx, path.Dir(inputPath), files))
}

// buildChecker builds a checker or an interactor, whose arguments start with args.
func (a *attempt) buildChecker(ctx context.Context, given *jobs.Checker, args []string) (*checker, error) {
	job := new(given.Job())
	job.Args = slices.Concat(args, given.Args)
	// Admission has held the limits to the operator's maximums, which may be above the default ones.
	var err error
	if job.Limits, err = job.Limits.Resolve(job.Limits); err != nil {
		return nil, err
	}
	code, err := a.bytesOf(ctx, job.Code)
	if err != nil {
		return nil, err
	}
	if err := given.CheckProtocol(code); err != nil {
		return nil, endWith(jobs.StatusCheckerError, "Its %v.", err)
	}
	job.Code = &jobs.Content{Data: code}
	language, err := a.config.Languages.Find(job.Language)
	if err != nil {
		return nil, fmt.Errorf("this worker lacks the checker's language: %w", err)
	}
	patterns, err := checkerErrorsOf(language)
	if err != nil {
		return nil, err
	}
	image, name := a.image, cmp.Or(job.Image, language.Image)
	if a.task.Image == nil || name != a.job.Image {
		if image, err = a.findImage(ctx, name, false); err != nil {
			return nil, fmt.Errorf("image %s: %w", name, err)
		}
	}
	files, err := a.loadFilesOf(ctx, job)
	if err != nil {
		return nil, err
	}
	var compileOutput string
	program, err := a.build(ctx, job, image, files, &compileOutput)
	if err != nil {
		a.run.Outcome.CompileOutput += compileOutput
		return nil, err
	}
	program.purpose, program.repeats = purposeCheck, a.job.Cases != nil
	return &checker{stage: program, protocol: protocolOf(given), limits: job.Limits, errors: patterns}, nil
}

// readMessage returns what the last run wrote to the protocol's file for that. A verdict does not depend on it.
func (c *checker) readMessage(ctx context.Context) []byte {
	if c.protocol.messageFile == "" || !c.box.Alive() {
		return nil
	}
	message, _ := c.box.ReadFile(ctx, c.protocol.messageFile, int64(c.limits.OutputBytes))
	return message
}

// quote returns a sentence that quotes the line which best explains a failed run, of said or else of its output.
// It masks the text before it shortens it, so that no part of a secret is left.
func (c *checker) quote(result sandbox.Result, said []byte, broken bool) string {
	if len(bytes.TrimSpace(said)) == 0 {
		said = result.Stdout
	}
	said, _ = c.secrets.set.Apply(said, result.Truncated, math.MaxInt)
	stderr, _ := c.secrets.set.Apply(result.Stderr, result.Truncated, math.MaxInt)
	texts := [][]byte{said, c.errors.find(stderr), stderr}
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
