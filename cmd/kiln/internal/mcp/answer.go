package mcp

import (
	"errors"
	"fmt"
	"strings"

	"example.com/kiln/jobs"
)

// These keep an answer within a few thousand tokens.
const (
	maxFailures     = 10
	maxFailureBytes = 600
	maxStreamBytes  = 3000
)

// answer describes what a job did to a model, with failures first. Only a failure of kiln's is an error.
func (s *server) answer(result jobs.Result, err error) (string, error) {
	if err != nil {
		return "", err
	}
	if result.Status == jobs.StatusInfraError {
		return "", errors.New(result.Message)
	}
	lines := []string{strings.TrimSpace(fmt.Sprintf("status: %s. %s", result.Status, cutMiddle(result.Message, maxStreamBytes)))}
	if result.Verdict != "" {
		lines[0] = fmt.Sprintf("verdict: %s. %s", result.Verdict, lines[0])
	}
	if result.Report != nil {
		lines = append(lines, s.describeReport(result.Report)...)
	}
	if result.Status != jobs.StatusSetupError {
		result.SetupOutput = ""
	}
	for _, stream := range [][2]string{
		{"set-up output", result.SetupOutput}, {"compiler output", result.CompileOutput}, {"stderr", result.Stderr}, {"stdout", result.Stdout},
	} {
		if stream[1] != "" {
			lines = append(lines, "--- "+stream[0]+" ---", s.outputs.excerpt(strings.TrimSuffix(stream[1], "\n"), maxStreamBytes))
		}
	}
	return strings.Join(lines, "\n"), nil
}

// describeWarnings returns a line for each warning, to go before an answer.
func describeWarnings(warnings []string) string {
	if len(warnings) == 0 {
		return ""
	}
	return cutMiddle("warning: "+strings.Join(warnings, "\nwarning: "), maxStreamBytes) + "\n"
}

func (s *server) describeReport(report *jobs.Report) []string {
	lines := []string{fmt.Sprintf("tests: %d failed, %d passed, %d skipped", report.Failed, report.Passed, report.Skipped)}
	var failures []string
	isCut := false
	for _, test := range report.Tests {
		if test.Outcome != "failed" {
			continue
		}
		failure := "FAILED " + test.ID + ": " + test.Message
		failures = append(failures, failure)
		isCut = isCut || len(failures) > maxFailures || len(failure) > maxFailureBytes
		if len(failures) <= maxFailures {
			lines = append(lines, cutMiddle(failure, maxFailureBytes))
		}
	}
	if isCut {
		lines = append(lines, fmt.Sprintf("[all %d failures in full: %s]", len(failures), howToRead(s.outputs.keep(strings.Join(failures, "\n")), 0)))
	}
	return lines
}
