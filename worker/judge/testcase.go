package judge

import (
	"bytes"
	"cmp"
	"strconv"
	"strings"

	"example.com/kiln/jobs"
)

const (
	outcomePassed  = "passed"
	outcomeFailed  = "failed"
	outcomeSkipped = "skipped"
)

// testCase is what a testcase element says.
type testCase struct {
	attributes
	outcome     string
	explanation string
	// errored says that an error element, not a failure element, made it fail.
	errored bool
	// expectedFailure says that it ran and failed, and is reported as skipped because that was expected.
	expectedFailure bool
}

func isFailure(element []byte) bool {
	return string(element) == "failure" || string(element) == "error"
}

// readTest reads the rest of a testcase element. It ignores Surefire's flakyFailure and rerunFailure, which describe other tries.
func (p *junitParser) readTest(scanner *xmlScanner, start xmlToken, suite *suite) error {
	test := testCase{attributes: start.attributes, outcome: outcomePassed}
	// GoogleTest and CTest may report a skip only in these attributes.
	if status := string(test.status); status == "notrun" || status == "disabled" || status == "skipped" || string(test.result) == "skipped" {
		test.outcome = outcomeSkipped
	}
	for {
		token, err := scanner.next()
		switch {
		case err != nil:
			return err
		case token.depth == start.depth:
			return p.add(test, suite)
		case token.kind != xmlStart || token.depth > start.depth+1 || test.outcome == outcomeFailed:
		case isFailure(token.name) || string(token.name) == "skipped":
			if err := p.readOutcome(scanner, token, &test, suite); err != nil {
				return err
			}
		}
	}
}

// readSuiteFailure counts a suite that could not even start as one failed test.
func (p *junitParser) readSuiteFailure(scanner *xmlScanner, start xmlToken, suite *suite) error {
	suite.failed = true
	test := testCase{attributes: suite.attributes}
	if err := p.readOutcome(scanner, start, &test, suite); err != nil {
		return err
	}
	return p.add(test, suite)
}

// readOutcome reads the rest of a failure, error or skipped element.
func (p *junitParser) readOutcome(scanner *xmlScanner, start xmlToken, test *testCase, suite *suite) error {
	summary := p.shown.decode(start.attributes.message)
	var firstText []byte
	for {
		token, err := scanner.next()
		if err != nil {
			return err
		}
		if token.depth == start.depth {
			break
		}
		if firstText == nil {
			firstText = token.text
		}
		p.shown.add(token.text, token.kind != xmlCDATA)
	}
	detail := p.shown.take()

	if isFailure(start.name) {
		if !strings.Contains(detail, summary) {
			detail = strings.TrimSpace(summary + "\n" + detail)
		}
		test.outcome, test.errored, test.expectedFailure = outcomeFailed, string(start.name) == "error", false
		test.explanation = shorten(detail, maxMessageBytes)
		return nil
	}
	test.outcome, test.expectedFailure = outcomeSkipped, isExpectedFailure(start.attributes, firstText, suite)
	if test.expectedFailure && string(start.attributes.kind) == "pytest.xfail" {
		summary = strings.TrimSuffix("expected failure: "+summary, ": ")
	}
	test.explanation = shorten(cmp.Or(summary, detail), maxMessageBytes)
	return nil
}

// isExpectedFailure says whether a skipped element reports an expected failure.
// It goes by the marks that the test runner wrote, because a test can give any reason.
func isExpectedFailure(skipped attributes, text []byte, suite *suite) bool {
	notRun := []byte("[NOTRUN]") // pytest puts this before the reason of xfail(run=False).
	switch string(skipped.kind) {
	case "pytest.xfail":
		return !bytes.HasPrefix(skipped.message, notRun)
	case "XFAIL": // unittest-xml-reporting
		return true
	case "": // pytest 3 gives a type to every skip except an expected failure, whose reason is in the text.
		reason := bytes.TrimPrefix(text, []byte("reason: "))
		return string(suite.name) == "pytest" && string(skipped.message) == "expected test failure" && !bytes.HasPrefix(reason, notRun)
	default:
		return false
	}
}

// fault says what keeps the test from counting for must_pass, if anything.
func (t testCase) fault() string {
	switch {
	case t.outcome == outcomeFailed:
		return "failed"
	case t.outcome == outcomeSkipped && !t.expectedFailure:
		return "was skipped"
	}
	return ""
}

func (t testCase) identify(buffer *textBuffer) jobs.TestResult {
	return identity(buffer.decode(t.classname), buffer.decode(t.name), buffer.decode(t.file))
}

// identity gives a test the id "classname::name", or its name alone if the classname adds nothing.
func identity(classname, name, file string) jobs.TestResult {
	if classname == "" || classname == name {
		return jobs.TestResult{ID: name, Classname: classname, Name: name, File: file}
	}
	id := classname + "::" + name // Classname and Name are slices of it, to save memory.
	return jobs.TestResult{ID: id, Classname: id[:len(classname)], Name: id[len(id)-len(name):], File: file}
}

func (t testCase) seconds() float64 {
	const maxBytes = 64
	if len(t.time) == 0 || len(t.time) > maxBytes {
		return 0
	}
	// Surefire has written 1,234.5.
	seconds, err := strconv.ParseFloat(strings.ReplaceAll(string(t.time), ",", ""), 64)
	if err == nil && seconds > 0 && seconds < 1e9 {
		return seconds
	}
	return 0
}
