package eval

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"example.com/kiln/jobs"
)

// Tests report on stdout, in lines that start with one of these words and the problem's Token.
const (
	// tallyWord is followed by how many tests passed, and how many there are.
	tallyWord = "kiln-tally"
	// baseWord says that EvalPlus's base tests have passed.
	baseWord = "kiln-base"
)

// PassedBase says whether a sample passed the base tests of a problem with that token.
func PassedBase(result *jobs.Result, token string) bool {
	return result.Verdict == jobs.VerdictPassed || strings.Contains(result.Stdout, "\n"+baseWord+" "+token+"\n")
}

// Share returns how much of its problem a sample has solved, from 0 to 1: by its groups' weights, its
// cases, or its assertions or unit tests. Where there is nothing to count, a sample that failed has 0.
func Share(result *jobs.Result, token string) float64 {
	var earned, most float64
	switch at := strings.LastIndex(result.Stdout, "\n"+tallyWord+" "+token+" "); {
	case result.Verdict == jobs.VerdictPassed:
		return 1
	case result.Score != nil:
		earned = *result.Score
		for _, group := range result.Groups {
			most += group.Weight
		}
	case result.CasesTotal != nil:
		earned, most = float64(*result.CasesPassed), float64(*result.CasesTotal)
	case token != "" && at >= 0:
		// The sample may have forged the line, so the counts are small integers, and at least one test has failed.
		var passed, total uint16
		_, _ = fmt.Sscanf(result.Stdout[at+1:], tallyWord+" "+token+" %d %d", &passed, &total) // What is not read stays 0.
		earned, most = min(float64(passed), float64(total)-1), float64(total)
	}
	if !(earned > 0 && most > 0) {
		return 0
	}
	return earned / most
}

// Why says what kept a sample from passing. source, which may be nil, returns the job's code followed by its tests.
func Why(result *jobs.Result, source func() string) string {
	run := &result.Execution
	if i := slices.IndexFunc(result.Cases, func(c jobs.CaseResult) bool { return c.Status != jobs.StatusOK }); i >= 0 {
		run = &result.Cases[i].Execution
	}
	var detail string
	switch result.Status {
	case jobs.StatusRuntimeError:
		detail = cmp.Or(failedCheck(run.Stderr, source), failedCheck(run.Stdout, nil), errorLine(run.Stderr, slices.Backward), errorLine(run.Stdout, slices.Backward))
	case jobs.StatusCompileError:
		detail = errorLine(result.CompileOutput, slices.All)
	default:
		detail = failedCheck(run.Stderr, nil)
	}
	const maxRunes = 450
	runes := []rune(strings.Join(strings.Fields(detail), " "))
	return strings.TrimSpace(result.Message + " " + string(runes[:min(len(runes), maxRunes)]))
}

// checkPatterns match how test frameworks and runtimes report a failure in several lines. Their groups are what is worth keeping.
var checkPatterns = []*regexp.Regexp{
	regexp.MustCompile(`(?m)^(?:FAIL|ERROR): (\w+) \(.*\n(?s:.*?)^([\w.]*(?:Error|Exception)\b.*)`), // Python's unittest.
	regexp.MustCompile(`(?m)panicked at .*\n(.*)(?:\n\s*(left: .*)\n\s*(right: .*))?`),              // Rust.
	regexp.MustCompile(`Error:\s+(Not equal:)\s+(expected: .*)\s+(actual\s*: .*)`),                  // Go's testify.
	regexp.MustCompile(`(?m)^(panic: .*)|^\s+\w+_test\.go:\d+: (\S.*)`),                             // Go.
	regexp.MustCompile(`(Assertion .* failed)`),                                                     // C and C++.
	regexp.MustCompile(`(?m)^(AssertionError) \[ERR_ASSERTION\](: (?s:.{0,400}?))\n\s+at `),         // Node.
	regexp.MustCompile(`(?m)^(Error in .* :) *\n +(.*)`),                                            // R.
	regexp.MustCompile(`(?m)^(actual: .*)\n(expected: .*)|^(\w+\.rkt:\d+:\d+: .*)`),                 // Racket.
	regexp.MustCompile(`(?m)^(Failure: .*)\n(?s:.*?)^(<.*> expected but was)\n(.*)`),                // Ruby.
	regexp.MustCompile(`(?m)^(?:\S+\.lua:\d+: )?(expected: .*)(?:\n(actual: .*))?`),                 // Lua.
}

var (
	javaException = regexp.MustCompile(`(?m)^Exception in thread "[^"]*" (?:java\.lang\.)?(.*)`)
	javaFrame     = regexp.MustCompile(`\(Main\.java:(\d+)\)`)
)

// searchedBytes is how much of the end of a stream is searched for a failure.
const searchedBytes = 256 << 10

func failedCheck(output string, source func() string) string {
	output = output[max(0, len(output)-searchedBytes):]
	if thrown := javaException.FindStringSubmatch(output); thrown != nil {
		return thrown[1] + javaPlace(output, source)
	}
	for _, pattern := range checkPatterns {
		if match := pattern.FindStringSubmatch(output); match != nil {
			return strings.ReplaceAll(strings.Join(match[1:], " "), "Error : ", "Error: ")
		}
	}
	return ""
}

// javaPlace quotes the innermost line of the sample or its tests, since Java's assertions say nothing themselves.
func javaPlace(trace string, source func() string) string {
	frame := javaFrame.FindStringSubmatch(trace)
	if frame == nil {
		return ""
	}
	number, _ := strconv.Atoi(frame[1]) // A number too large names no line.
	if source != nil {
		if lines := strings.Split(source(), "\n"); number > 0 && number <= len(lines) {
			return " at: " + lines[number-1]
		}
	}
	return " at line " + frame[1]
}

// errorLine returns the first line, in the given order, that names an error; or else just the first.
func errorLine[Order ~func(func(int, string) bool)](output string, order func([]string) Order) (found string) {
	for _, line := range order(strings.Split(strings.TrimSpace(output), "\n")) {
		if strings.Contains(strings.ToLower(line), "error") {
			return line
		}
		if found == "" && !strings.HasPrefix(line, "kiln-") {
			found = line
		}
	}
	return found
}

var (
	missingModule = regexp.MustCompile(`No module named '([^'.]+)|Cannot find (?:module|package) '([^']+)'`)
	wrongAnswer   = regexp.MustCompile(`(?i)assert|Not equal:|expected|test case \d+ failed|Test failed|should be|is not TRUE`)
	exceptionName = regexp.MustCompile(`\b[A-Z]\w*(?:Error|Exception)\b`)
)

// Cause sorts a failure into a kind, from its status and what Why said: wrong_answer, missing_module, the name of an
// exception, early_exit, or else the status. For missing_module it also returns the module.
func Cause(status jobs.Status, why string) (cause, module string) {
	exception := exceptionName.FindString(why)
	switch missing := missingModule.FindStringSubmatch(why); {
	case status == jobs.StatusOK && strings.Contains(why, "exited before") && !wrongAnswer.MatchString(why):
		return "early_exit", ""
	case status == jobs.StatusOK:
		return "wrong_answer", ""
	case status != jobs.StatusRuntimeError:
		return string(status), ""
	case missing != nil:
		return "missing_module", missing[1] + missing[2]
	case exception != "" && exception != "AssertionError":
		return exception, ""
	case wrongAnswer.MatchString(why):
		return "wrong_answer", ""
	}
	return string(status), ""
}
