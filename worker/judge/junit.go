package judge

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"example.com/kiln/jobs"
)

// MaxReportBytes bounds the size of all of a job's reports together, as UTF-8.
const MaxReportBytes = 64 << 20

const (
	maxTests        = 200_000
	maxNameBytes    = 2 << 10
	maxMessageBytes = 4 << 10
	// Once a report's messages come to this much, later tests get none.
	maxAllMessageBytes = 8 << 20
	// A suite's file attribute is copied to each of its tests, unless it is too long or the copies have reached their total.
	maxSuiteFileBytes    = 256
	maxAllSuiteFileBytes = 8 << 20
)

// JUnit is the rule by which a job's reports are judged.
//
// Without MustPass, some test must pass and none may fail. With it, only the tests that
// it names count, and each must be there and pass; as in SWE-bench, a test that ran and
// failed as its runner expected is a pass. If a name matches several tests, all of them must pass.
type JUnit struct {
	MustPass []string
	// NewMasker, if set, returns a masker that writes to emit. The verdict rests on the text before masking.
	NewMasker func(emit func([]byte)) Masker
}

// Judge reads JUnit XML files into one report. If the report does not pass, fault says why, in one sentence
// that is safe to print. An error says what is wrong with the files, and is the job's fault, not kiln's.
func (j JUnit) Judge(files [][]byte) (report *jobs.Report, fault string, err error) {
	p := &junitParser{required: requireTests(j.MustPass)}
	if j.NewMasker != nil {
		p.shown.masker = j.NewMasker(p.shown.keep)
	}
	count := 0
	for _, file := range files {
		count += bytes.Count(file, []byte("<testcase"))
	}
	p.report.Tests = make([]jobs.TestResult, 0, min(count, maxTests))

	bytesLeft := MaxReportBytes
	for i, file := range files {
		text, fits := asUTF8(file, bytesLeft)
		if !fits {
			return nil, "", fmt.Errorf("the JUnit reports are larger than the maximum of %d MiB", MaxReportBytes>>20)
		}
		bytesLeft -= len(text)
		if err := p.parse(text); err != nil {
			return nil, "", fmt.Errorf("JUnit report %d of %d cannot be read: %w", i+1, len(files), err)
		}
	}
	return new(p.report), p.fault(), nil
}

type junitParser struct {
	report   jobs.Report
	required requiredTests
	// plain decodes texts unmasked, for the verdict. shown decodes and masks them, for the report.
	plain, shown textBuffer
	// lastFailed is the id of the last test, if it failed.
	lastFailed                   string
	messageBytes, suiteFileBytes int
}

// suite is an open element outside any testcase.
type suite struct {
	attributes
	plainFile, shownFile string
	failed               bool
}

func (p *junitParser) parse(text []byte) error {
	scanner := xmlScanner{rest: text}
	var suites []suite // By depth.
	for {
		token, err := scanner.next()
		switch name := token.name; {
		case errors.Is(err, io.EOF) && suites == nil:
			return errors.New("it holds no XML")
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case token.kind != xmlStart:
		case token.depth == 0 && string(name) != "testsuites" && string(name) != "testsuite":
			return errors.New("its root is neither testsuites nor testsuite")
		case string(name) == "testcase":
			err = p.readTest(&scanner, token, &suites[token.depth-1])
		case isFailure(name) && !suites[token.depth-1].failed:
			err = p.readSuiteFailure(&scanner, token, &suites[token.depth-1])
		default:
			suites = append(suites[:token.depth], p.newSuite(token.attributes))
		}
		if err != nil {
			return err
		}
	}
}

func (p *junitParser) newSuite(attributes attributes) suite {
	s := suite{attributes: attributes}
	if len(s.file) > 0 && len(s.file) <= maxSuiteFileBytes {
		s.plainFile, s.shownFile = p.plain.decode(s.file), p.shown.decode(s.file)
	}
	return s
}

func (p *junitParser) add(test testCase, suite *suite) error {
	plain := test.identify(&p.plain)
	result := plain
	if p.shown.masker != nil {
		result = test.identify(&p.shown)
	}
	if plain.File == "" {
		plain.File = suite.plainFile
		p.suiteFileBytes += len(suite.shownFile)
		if p.suiteFileBytes <= maxAllSuiteFileBytes {
			result.File = suite.shownFile
		}
	}
	p.required.note(plain, test.fault())

	if test.errored && plain.ID != "" && plain.ID == p.lastFailed {
		return nil // pytest writes a test twice if it fails and then its teardown does.
	}
	if len(p.report.Tests) == maxTests {
		return fmt.Errorf("there are more than %d tests", maxTests)
	}
	p.lastFailed = ""
	switch test.outcome {
	case outcomeFailed:
		p.report.Failed++
		p.lastFailed = plain.ID
	case outcomeSkipped:
		p.report.Skipped++
	default:
		p.report.Passed++
	}

	result = identity(shorten(result.Classname, maxNameBytes), shorten(result.Name, maxNameBytes), shorten(result.File, maxNameBytes))
	result.Outcome, result.Seconds = test.outcome, test.seconds()
	if p.messageBytes <= maxAllMessageBytes {
		result.Message = test.explanation
		p.messageBytes += len(result.Message)
	}
	p.report.Tests = append(p.report.Tests, result)
	return nil
}
