package judge

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"example.com/kiln/jobs"
)

// MaxReportBytes is the most XML, in all, that ParseJUnit reads.
const MaxReportBytes = 64 << 20

const (
	maxTests        = 200_000
	maxDepth        = 64
	maxNameBytes    = 2 << 10
	maxMessageBytes = 4 << 10
	// Once a report's messages come to this much, later tests get none.
	maxAllMessageBytes = 8 << 20
)

const (
	outcomePassed  = "passed"
	outcomeFailed  = "failed"
	outcomeSkipped = "skipped"

	// expectedFailure starts the message of a test that pytest marks xfail.
	expectedFailure = "expected failure"
)

// ParseJUnit reads JUnit XML files into one report. A test's id is
// "classname::name", or its name alone if the classname adds nothing.
// An error says what is wrong with the files: it is the job's fault, not kiln's.
func ParseJUnit(reports [][]byte) (*jobs.Report, error) {
	parser := junitParser{report: jobs.Report{Tests: []jobs.TestResult{}}}
	total := 0
	for i, data := range reports {
		if total += len(data); total > MaxReportBytes {
			return nil, fmt.Errorf("the JUnit reports are larger than the maximum of %d MiB", MaxReportBytes>>20)
		}
		if err := parser.parse(data); err != nil {
			return nil, fmt.Errorf("JUnit report %d of %d cannot be read: %s", i+1, len(reports), excerpt([]byte(err.Error()), 0))
		}
	}
	return &parser.report, nil
}

type junitParser struct {
	report       jobs.Report
	messageBytes int
}

// parse walks the tokens itself, because Unmarshal would hold all that a hostile file names.
func (p *junitParser) parse(data []byte) error {
	decoder := xml.NewDecoder(bytes.NewReader(legalXML(data)))
	decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil }
	var open []xml.StartElement
	var test *testCase
	for sawRoot := false; ; {
		token, err := decoder.Token()
		switch {
		case errors.Is(err, io.EOF) && sawRoot:
			return nil
		case errors.Is(err, io.EOF):
			return errors.New("it holds no XML")
		case err != nil:
			return err
		}
		switch token := token.(type) {
		case xml.StartElement:
			switch name := token.Name.Local; {
			case len(open) == maxDepth:
				return errors.New("its elements are nested too deeply")
			case len(open) == 0 && name != "testsuites" && name != "testsuite":
				return errors.New("its root is neither testsuites nor testsuite")
			case test != nil:
				test.enter(token, len(open))
			case name == "testcase":
				test = newTestCase(token, open[len(open)-1], len(open))
			case name == "error" || name == "failure":
				// A suite that could not even start counts as one failed test.
				test = newTestCase(open[len(open)-1], token, len(open))
				test.enter(token, test.depth+1)
			}
			open, sawRoot = append(open, token), true
		case xml.CharData:
			if test != nil && test.inDetail {
				test.detail = append(test.detail, token[:min(len(token), 16*maxMessageBytes-len(test.detail))]...)
			}
		case xml.EndElement:
			if open = open[:len(open)-1]; test == nil {
				continue
			}
			if test.inDetail = false; len(open) == test.depth {
				if err := p.add(test); err != nil {
					return err
				}
				test = nil
			}
		}
	}
}

func (p *junitParser) add(test *testCase) error {
	result := test.TestResult
	if result.Message = test.message(); p.messageBytes > maxAllMessageBytes {
		result.Message = ""
	}
	p.messageBytes += len(result.Message)

	tests := p.report.Tests
	switch last := len(tests) - 1; {
	case test.kind == "error" && last >= 0 && tests[last].ID == result.ID && tests[last].Outcome == outcomeFailed:
		// pytest writes a test twice if it fails and then its teardown does.
		return nil
	case len(tests) == maxTests:
		return fmt.Errorf("there are more than %d tests", maxTests)
	case result.Outcome == outcomeFailed:
		p.report.Failed++
	case result.Outcome == outcomeSkipped:
		p.report.Skipped++
	default:
		p.report.Passed++
	}
	p.report.Tests = append(p.report.Tests, result)
	return nil
}

// testCase is a testcase element that is being read.
type testCase struct {
	jobs.TestResult
	depth int
	// kind is the name of the child that set the outcome, summary its message and detail its text.
	kind, summary string
	detail        []byte
	inDetail      bool
}

func newTestCase(element, suite xml.StartElement, depth int) *testCase {
	name := func(element xml.StartElement, key string) string {
		return shorten(strings.TrimSpace(attribute(element, key)), maxNameBytes)
	}
	test := &testCase{depth: depth, TestResult: jobs.TestResult{
		Name: name(element, "name"), Classname: name(element, "classname"), File: name(element, "file"), Outcome: outcomePassed,
	}}
	if test.ID = test.Name; test.Classname != "" && test.Classname != test.Name {
		test.ID = test.Classname + "::" + test.Name
	}
	// A suite's file is repeated for each test, so a long one would multiply.
	if file := attribute(suite, "file"); test.File == "" && len(file) <= 256 {
		test.File = file
	}
	// Surefire has written 1,234.5.
	if seconds, err := strconv.ParseFloat(strings.ReplaceAll(attribute(element, "time"), ",", ""), 64); err == nil && seconds > 0 && seconds < 1e9 {
		test.Seconds = seconds
	}
	if status := attribute(element, "status"); status == "notrun" || status == "disabled" {
		test.Outcome = outcomeSkipped
	}
	return test
}

// enter reads a child. Surefire's flakyFailure and rerunFailure only tell of other tries.
func (t *testCase) enter(element xml.StartElement, depth int) {
	kind := element.Name.Local
	if depth != t.depth+1 || t.Outcome == outcomeFailed || kind != "failure" && kind != "error" && kind != "skipped" {
		return
	}
	t.Outcome, t.kind, t.summary, t.detail, t.inDetail = outcomeFailed, kind, attribute(element, "message"), nil, true
	if kind == "skipped" {
		t.Outcome = outcomeSkipped
		if attribute(element, "type") == "pytest.xfail" {
			t.summary = strings.TrimSuffix(expectedFailure+": "+t.summary, ": ")
		}
	}
}

func (t *testCase) message() string {
	summary, detail := strings.TrimSpace(t.summary), strings.TrimSpace(jobs.AsText(t.detail))
	switch {
	case t.Outcome == outcomeSkipped:
		detail = cmp.Or(summary, detail)
	case summary != "" && !strings.Contains(detail, summary):
		detail = strings.TrimSpace(summary + "\n" + detail)
	}
	return shorten(detail, maxMessageBytes)
}

func attribute(element xml.StartElement, name string) string {
	// The attributes that matter come first, and a hostile suite may have millions.
	for _, attribute := range element.Attr[:min(len(element.Attr), 64)] {
		if attribute.Name.Local == name {
			return attribute.Value
		}
	}
	return ""
}

// shorten cuts the middle out of a long text: a trace has its cause at one end or the other.
func shorten(text string, size int) string {
	if len(text) <= size {
		return text
	}
	return strings.ToValidUTF8(text[:size/2]+" … "+text[len(text)-size/2:], "")
}

// noise matches colour codes, and references to the control characters that XML forbids.
var noise = regexp.MustCompile(`(?:\x1b|&#27;|&#x1[bB];)\[[0-9;]*m|&#0*(?:[0-8]|1[124-9]|2[0-9]|3[01]);|&#x0*(?:[0-8bBcCeEfF]|1[0-9a-fA-F]);`)

// legalXML turns a report into UTF-8 that XML allows. Reporters copy in whatever a test printed.
func legalXML(data []byte) []byte {
	if decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data); err == nil {
		data = decoded
	}
	if bytes.IndexByte(data, '\x1b') >= 0 || bytes.Contains(data, []byte("&#")) {
		data = noise.ReplaceAll(data, nil)
	}
	return bytes.Map(func(r rune) rune {
		if r < ' ' && r != '\t' && r != '\n' && r != '\r' || r == 0xFFFE || r == 0xFFFF {
			return -1
		}
		return r
	}, data)
}
