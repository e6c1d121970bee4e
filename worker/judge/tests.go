package judge

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"example.com/kiln/jobs"
)

// fault says why the report does not pass. It is empty if the report passes.
func (p *junitParser) fault() string {
	switch {
	case len(p.report.Tests) == 0:
		return "The JUnit report holds no tests."
	case len(p.required.ids) == 0:
		return checkAll(&p.report)
	}
	id, fault, count := p.required.firstFault()
	if count == 0 {
		return ""
	}
	p.shown.add([]byte(id), false)
	return fmt.Sprintf("%d of the %d tests in must_pass did not pass: %s %s.", count, len(p.required.ids), quoteID(p.shown.take()), fault)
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

const absent = "is not in the report"

// requiredTests tracks the tests of must_pass while a report is read.
type requiredTests struct {
	ids []string
	// faults maps each id, both as given and as translated, to the reason why it has not passed, or to "".
	faults map[string]string
}

func requireTests(ids []string) requiredTests {
	r := requiredTests{ids: ids, faults: map[string]string{}}
	for _, id := range ids {
		id = strings.TrimSpace(id)
		r.faults[id], r.faults[translateID(id)] = absent, absent
	}
	return r
}

func (r requiredTests) note(test jobs.TestResult, fault string) {
	if len(r.ids) == 0 {
		return
	}
	for _, name := range namesOf(test) {
		if earlier, required := r.faults[name]; required && (earlier == absent || earlier == "") {
			r.faults[name] = fault
		}
	}
}

// firstFault returns the first id that did not pass, its fault, and how many did not pass.
func (r requiredTests) firstFault() (firstID, firstFault string, count int) {
	for _, id := range r.ids {
		fault := r.faults[strings.TrimSpace(id)]
		if fault == absent {
			fault = r.faults[translateID(strings.TrimSpace(id))]
		}
		if fault == "" {
			continue
		}
		if count == 0 {
			firstID, firstFault = id, fault
		}
		count++
	}
	return firstID, firstFault, count
}

// namesOf returns the ids that match a test without translation.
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
	node, _, _ := strings.Cut(id, "[")
	last := strings.LastIndex(node, "::")
	if last < 0 {
		return jestSeparator.Replace(id)
	}
	// A pytest node id: tests/test_a.py::TestB::test_c[1] is tests.test_a.TestB::test_c[1].
	file, _, _ := strings.Cut(node[:last], "::")
	module := strings.ReplaceAll(strings.TrimSuffix(strings.TrimPrefix(file, "./"), ".py"), "/", ".")
	return module + strings.ReplaceAll(node[len(file):last], "::", ".") + id[last:]
}

func quoteID(id string) string { return strconv.Quote(shorten(id, 200)) }
