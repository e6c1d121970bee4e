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
	maxFileBytes    = 12_000
)

// answer describes what a job did to a model, with failures first. Only a failure of kiln's is an error.
func answer(result jobs.Result, err error) (string, error) {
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
		lines = append(lines, describeReport(result.Report)...)
	}
	if result.Status != jobs.StatusSetupError {
		result.SetupOutput = ""
	}
	for _, stream := range [][2]string{
		{"set-up output", result.SetupOutput}, {"compiler output", result.CompileOutput}, {"stderr", result.Stderr}, {"stdout", result.Stdout},
	} {
		if stream[1] != "" {
			lines = append(lines, "--- "+stream[0]+" ---", cutMiddle(strings.TrimSuffix(stream[1], "\n"), maxStreamBytes))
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

func describeReport(report *jobs.Report) []string {
	lines := []string{fmt.Sprintf("tests: %d failed, %d passed, %d skipped", report.Failed, report.Passed, report.Skipped)}
	for _, test := range report.Tests {
		if test.Outcome != "failed" {
			continue
		}
		if len(lines) > maxFailures {
			return append(lines, fmt.Sprintf("[%d more failures left out]", report.Failed-maxFailures))
		}
		lines = append(lines, "FAILED "+cutMiddle(test.ID+": "+test.Message, maxFailureBytes))
	}
	return lines
}

// cutMiddle shortens text to about limit bytes. It keeps the start, which says what ran, and the end, which says how that went.
func cutMiddle[Text string | []byte](whole Text, limit int) string {
	if len(whole) <= limit {
		return string(whole)
	}
	head, tail := strings.ToValidUTF8(string(whole[:limit/2]), ""), strings.ToValidUTF8(string(whole[len(whole)-limit/2:]), "")
	return fmt.Sprintf("%s\n[… %d bytes cut …]\n%s", head, len(whole)-len(head)-len(tail), tail)
}
