package runner

import (
	"bytes"
	"context"
	"fmt"
	"regexp"

	"go.yaml.in/yaml/v3"

	"example.com/kiln/jobs"
	"example.com/kiln/sandbox"
)

// checkerErrorsFile is the support file in which a language describes its runtime's errors.
const checkerErrorsFile = "checker_errors.yaml"

// checkerErrors holds patterns for what a runtime writes on stderr when a program fails by accident.
// The first group of a pattern, or else its match, is the line that names the error.
type checkerErrors struct {
	// Load matches a syntax error or a missing import.
	Load *regexp.Regexp `yaml:"load"`
	// Undefined matches the use of a name that has no value.
	Undefined *regexp.Regexp `yaml:"undefined"`
	// Crash matches other errors that the runtime raises itself.
	Crash *regexp.Regexp `yaml:"crash"`
}

func checkerErrorsOf(language *jobs.Language) (checkerErrors, error) {
	var patterns checkerErrors
	if err := yaml.Unmarshal(language.Support[checkerErrorsFile], &patterns); err != nil {
		return patterns, fmt.Errorf("language definition: %s: %w", checkerErrorsFile, err)
	}
	return patterns, nil
}

// find returns the line of stderr that names an error, or nil.
func (e checkerErrors) find(stderr []byte) []byte {
	for _, pattern := range []*regexp.Regexp{e.Load, e.Undefined, e.Crash} {
		if line := errorIn(stderr, pattern); line != nil {
			return line
		}
	}
	return nil
}

func errorIn(stderr []byte, pattern *regexp.Regexp) []byte {
	const searchedBytes = 64 << 10
	if pattern == nil {
		return nil
	}
	match := pattern.FindSubmatch(stderr[max(0, len(stderr)-searchedBytes):])
	if match == nil {
		return nil
	}
	if len(match) > 1 && match[1] != nil {
		return match[1]
	}
	return match[0]
}

// isBroken says whether a run that did not succeed is the checker's fault, not the answer's.
//
// A broken checker means that the job gets no verdict, and a wrong answer can make a correct checker raise
// or print nearly anything. So the checker counts as broken only if it also fails in a run without the answer.
func (c *checker) isBroken(ctx context.Context, result sandbox.Result, input, expected []byte) (bool, error) {
	shows := func(pattern *regexp.Regexp, run sandbox.Result) bool {
		return !c.protocol.accepts(run) && errorIn(run.Stderr, pattern) != nil
	}
	onExpected := func() (sandbox.Result, error) { return c.runOn(ctx, input, expected, expected) }
	onNoFile := func() (sandbox.Result, error) { return c.runOn(ctx, input, expected) }

	switch {
	case !c.protocol.rejects(result) && exited(result) && c.errors.find(result.Stderr) == nil:
		return true, nil // The checker chose an exit code that is no verdict.
	case !c.protocol.rejects(result):
		trial, err := onExpected()
		return !c.protocol.accepts(trial), err
	case shows(c.errors.Load, result):
		trial, err := onExpected()
		return shows(c.errors.Load, trial), err
	case shows(c.errors.Undefined, result) && len(expected) > 0:
		trial, err := onExpected()
		return shows(c.errors.Undefined, trial), err
	case shows(c.errors.Undefined, result):
		// An empty answer would prove nothing, since a loop over it leaves its variables unset.
		trial, err := onNoFile()
		return shows(c.errors.Undefined, trial), err
	case shows(c.errors.Crash, result) && len(expected) > 0:
		// The expected output need not have the form of an answer, so a crash on it is not enough.
		trial, err := onNoFile()
		if err != nil || !c.protocol.rejects(trial) || !bytes.Equal(trial.Stderr, result.Stderr) {
			return false, err
		}
		trial, err = onExpected()
		return c.protocol.rejects(trial) && bytes.Equal(trial.Stderr, result.Stderr), err
	default:
		return false, nil
	}
}
