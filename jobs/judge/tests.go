package judge

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"example.com/kiln/jobs"
)

// Tests says whether a report is a pass, and if not, why, in one safe sentence.
//
// Without mustPass, some test must pass and none may fail. With it, only the
// tests that it names count, and each must be there and pass; as in SWE-bench,
// a failure that pytest expected is a pass. A name that fits several tests needs them all.
func Tests(report *jobs.Report, mustPass []string) (why string, ok bool) {
	switch {
	case report == nil:
		why = "The job wrote no JUnit report."
	case len(report.Tests) == 0:
		why = "The JUnit report holds no tests."
	case len(mustPass) > 0:
		why = checkNamed(report, mustPass)
	default:
		why = checkAll(report)
	}
	return why, why == ""
}

func checkAll(report *jobs.Report) string {
	for _, test := range report.Tests {
		if test.Outcome == outcomeFailed {
			return fmt.Sprintf("%d of %d tests failed, first %s.", report.Failed, len(report.Tests), quoteID(test.ID))
		}
	}
	if report.Passed == 0 {
		return "Every test in the JUnit report was skipped."
	}
	return ""
}

func checkNamed(report *jobs.Report, mustPass []string) string {
	// faults has an entry for each name of each test: what kept it from passing, if anything.
	faults := map[string]string{}
	for _, test := range report.Tests {
		for _, name := range namesOf(test) {
			if faults[name] == "" {
				faults[name] = faultOf(test)
			}
		}
	}
	first, count := "", 0
	for _, id := range mustPass {
		fault, found := faults[strings.TrimSpace(id)]
		if !found {
			fault, found = faults[translateID(strings.TrimSpace(id))]
		}
		if !found {
			fault = "is not in the report"
		}
		if fault == "" {
			continue
		}
		if count++; count == 1 {
			first = quoteID(id) + " " + fault
		}
	}
	if count == 0 {
		return ""
	}
	return fmt.Sprintf("%d of the %d tests in must_pass did not pass: %s.", count, len(mustPass), first)
}

func faultOf(test jobs.TestResult) string {
	switch {
	case test.Outcome == outcomeFailed:
		return "failed"
	case test.Outcome == outcomeSkipped && !strings.HasPrefix(test.Message, expectedFailure):
		return "was skipped"
	}
	return ""
}

// namesOf returns the names that a test answers to as they stand.
func namesOf(test jobs.TestResult) []string {
	names := []string{test.ID, test.Name, test.Classname + "." + test.Name, test.Classname + "#" + test.Name}
	if test.File != "" {
		names = append(names, test.File+"::"+test.Name)
	}
	// SWE-bench's lists cut a parametrised id at its first space.
	if head, _, cut := strings.Cut(test.ID, " "); cut && strings.Contains(head, "[") {
		names = append(names, head)
	}
	return names
}

var (
	unittestID    = regexp.MustCompile(`^(\w+) \(([\w.]+)\)$`)
	jestSeparator = strings.NewReplacer(" › ", " ", " > ", " ")
)

// translateID turns an id, as a test runner prints it, into the id that its report gives.
func translateID(id string) string {
	if match := unittestID.FindStringSubmatch(id); match != nil {
		return strings.TrimSuffix(match[2], "."+match[1]) + "::" + match[1]
	}
	node, parameters, parametrised := strings.Cut(id, "[")
	parts := strings.Split(node, "::")
	if len(parts) == 1 {
		return jestSeparator.Replace(id)
	}
	// A pytest node id: tests/test_a.py::TestB::test_c[1] is tests.test_a.TestB::test_c[1].
	parts[0] = strings.ReplaceAll(strings.TrimSuffix(strings.TrimPrefix(parts[0], "./"), ".py"), "/", ".")
	last := len(parts) - 1
	if parametrised {
		parts[last] += "[" + parameters
	}
	return strings.Join(parts[:last], ".") + "::" + parts[last]
}

func quoteID(id string) string { return strconv.Quote(shorten(id, 200)) }
