package runner

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/kiln/jobs"
)

// reportGrace returns how long the program's tests get to write their report once they are out of time.
// A persistent interpreter has its own way to be interrupted.
func (s *stage) reportGrace() time.Duration {
	if s.job.JUnit == "" || s.interpreter != nil {
		return 0
	}
	return 5 * time.Second
}

// explainHang adds to the message of tests that ran out of time how far they had come.
func (a *attempt) explainHang(ctx context.Context, program *stage) {
	outcome := &a.run.Outcome
	if place := a.findHang(ctx, program); place != "" {
		outcome.Message = joinSentences(outcome.Message, "It was interrupted "+place+".")
	}
	report := outcome.Report
	if report == nil {
		return
	}
	// pytest reports the interrupted test without a name or a failure, which would count as a pass.
	listed := len(report.Tests)
	report.Tests = slices.DeleteFunc(report.Tests, func(test jobs.TestResult) bool { return test.ID == "" && test.Outcome == "passed" })
	report.Passed -= listed - len(report.Tests)
	if len(report.Tests) > 0 {
		outcome.Message = joinSentences(outcome.Message, fmt.Sprintf("The report ends with %.200q.", report.Tests[len(report.Tests)-1].ID))
	}
}

// These match what test runners print when they are interrupted.
var (
	// pytest -v has begun a line with the test's id, and has given no outcome.
	pytestName = regexp.MustCompile(`(?m)^(\S+\.py::[^\s\[]+(?:\[.*\])?) $`)
	// pytest gives the innermost line, which may lie outside the test.
	pytestLine = regexp.MustCompile(`(?m)^(/.+\.py):(\d{1,7}): KeyboardInterrupt$`)
	// unittest prints a traceback.
	unittestFrame = regexp.MustCompile(`(?m)^  File "(.+)", line (\d+), in (test\w*)$`)

	pythonFunction = regexp.MustCompile(`^\s*(?:async\s+)?def\s+(\w+)`)
)

// findHang says where the tests were when they were interrupted, or returns "" if their output does not tell.
// The output has been masked already. It only informs the message, so a job gains nothing by forging it.
func (a *attempt) findHang(ctx context.Context, program *stage) string {
	stdout, stderr := a.run.Outcome.Stdout, a.run.Outcome.Stderr
	if line := lastMatch(pytestLine, stdout); line != nil {
		place := fmt.Sprintf("at %.200q", line[1]+":"+line[2])
		name := a.secrets.maskText(functionAt(ctx, program, line[1], line[2]))
		if test := lastMatch(pytestName, stdout); test != nil {
			name = test[1]
		}
		if name == "" {
			return place
		}
		return fmt.Sprintf("in %.200q, %s", name, place)
	}
	if frame := lastMatch(unittestFrame, stderr); frame != nil && strings.HasSuffix(stderr, "KeyboardInterrupt\n") {
		return fmt.Sprintf("in %.200q, at %.200q", frame[3], frame[1]+":"+frame[2])
	}
	return ""
}

// lastMatch returns the groups of the last match near the end of output, or nil.
func lastMatch(pattern *regexp.Regexp, output string) []string {
	const searchedBytes = 64 << 10
	matches := pattern.FindAllStringSubmatch(output[max(0, len(output)-searchedBytes):], -1)
	if len(matches) == 0 {
		return nil
	}
	return matches[len(matches)-1]
}

// functionAt returns the name of the Python function around a line of a file in the sandbox, or "".
func functionAt(ctx context.Context, program *stage, file, line string) string {
	const maxSourceBytes = 1 << 20
	source, err := program.box.ReadFile(ctx, file, maxSourceBytes)
	number, _ := strconv.Atoi(line) // The pattern admits only digits.
	lines := strings.Split(string(source), "\n")
	if err != nil || number > len(lines) {
		return ""
	}
	// Going up, only a line that is indented less than all before it encloses the first.
	least := maxSourceBytes
	for _, text := range slices.Backward(lines[:number]) {
		code := strings.TrimLeft(text, " \t\r")
		indent := len(text) - len(code)
		if code == "" || code[0] == '#' || code[0] == ')' || indent >= least {
			continue
		}
		least = indent
		if function := pythonFunction.FindStringSubmatch(text); function != nil {
			return function[1]
		}
	}
	return ""
}
