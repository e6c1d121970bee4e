package eval

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"example.com/kiln/jobs"
)

// problem is one task of a benchmark, whatever its format.
type problem struct {
	id string
	// aliases are other ids that samples use for it.
	aliases  []string
	language string
	// prompt is the code that a completion goes on from, and entryPoint the function under test. Both may be empty.
	prompt, entryPoint string
	cpuSeconds         jobs.Amount
	// job makes the job that judges a whole program by the blob of tests.
	job func(program, testsBlob string) jobs.Job

	// definition matches where entryPoint is defined. It is compiled on first use.
	definition *regexp.Regexp
	tests      spooled
	samples    []*sample
}

// problemRecord has the fields of every format.
type problemRecord struct {
	identity
	Language   string  `json:"language"`
	Prompt     *string `json:"prompt"`
	EntryPoint string  `json:"entry_point"`
	Test       string  `json:"test"`

	// HumanEvalPack.
	Declaration *string `json:"declaration"`
	TestSetup   string  `json:"test_setup"`

	// MBPP.
	TestList      []string `json:"test_list"`
	TestImports   []string `json:"test_imports"`
	TestSetupCode string   `json:"test_setup_code"`

	// EvalPlus's own format.
	PlusInput jsontext.Value `json:"plus_input"`

	// LiveCodeBench.
	PublicTests  jsontext.Value `json:"public_test_cases"`
	PrivateTests jsontext.Value `json:"private_test_cases"`
	Metadata     jsontext.Value `json:"metadata"`
}

// readProblem spools the tests only of a problem that some sample wants.
func readProblem(data []byte, wanted map[string]bool, tests *spool) (*problem, error) {
	var record problemRecord
	if err := decode(data, &record); err != nil {
		return nil, err
	}
	id, err := record.id()
	if err != nil {
		return nil, err
	}
	p := &problem{id: id, aliases: aliasesOf(id, record.TestList != nil), language: "python"}
	read, err := record.format(id)
	if err == nil && (wanted[id] || slices.ContainsFunc(p.aliases, func(alias string) bool { return wanted[alias] })) {
		var content []byte
		if content, err = read(p); err == nil {
			p.tests, err = tests.put(content)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("task %.80q: %w", id, err)
	}
	return p, nil
}

// aliasesOf lets 12 stand for HumanEval/12, and EvalPlus's Mbpp/12 for MBPP's 12.
func aliasesOf(id string, isMBPP bool) []string {
	number := id[strings.LastIndexByte(id, '/')+1:]
	switch {
	case !wholeNumber.MatchString(number):
		return nil
	case isMBPP:
		return []string{number, "Mbpp/" + number, "MBPP/" + number, "mbpp/" + number}
	case number == id:
		return []string{"HumanEval/" + number}
	}
	return []string{number}
}

// format returns the function that fills in a problem from the record and returns its tests.
func (r *problemRecord) format(id string) (func(*problem) ([]byte, error), error) {
	switch {
	case !absent(r.PlusInput):
		return nil, errors.New("this is EvalPlus's native format, whose plus_input has no expected values; " +
			"use HumanEvalPlus-OriginFmt.jsonl.gz or MbppPlus-OriginFmt.jsonl.gz from the same release")
	case !absent(r.PublicTests) || !absent(r.PrivateTests):
		return r.liveCodeBench, nil
	case r.TestList != nil:
		return r.mbpp, nil
	case strings.TrimSpace(r.Test) == "":
		return nil, errors.New("it has no tests; a problem needs test (HumanEval, HumanEvalPack), test_list (MBPP) or public_test_cases (LiveCodeBench)")
	case r.Prompt == nil:
		return nil, errors.New("prompt is missing")
	case r.Declaration != nil || packLanguage(id, r.Language) != "" && packLanguage(id, r.Language) != "python":
		return r.humanEvalPack, nil
	case r.Language != "" && packLanguage(id, r.Language) == "":
		return nil, fmt.Errorf("problems in %.40q cannot be scored; submit them as jobs with tests", r.Language)
	}
	return r.humanEval, nil
}

// The default limits on CPU time. EvalPlus runs up to a thousand inputs in one test.
const (
	unitTestSeconds = 10
	evalPlusSeconds = 60
)

func pythonSeconds(tests string) jobs.Amount {
	if strings.Contains(tests, "\ndef assertion(") {
		return evalPlusSeconds
	}
	return unitTestSeconds
}

var (
	definesCheck = regexp.MustCompile(`(?m)^def check\(`)
	callsCheck   = regexp.MustCompile(`(?m)^check\(`)
	asserts      = regexp.MustCompile(`(?m)^assert\b`)
)

// callCheck returns tests that run: most files only define check, and leave the call to the harness.
func (r *problemRecord) callCheck() (string, error) {
	switch defines := definesCheck.MatchString(r.Test); {
	case callsCheck.MatchString(r.Test), !defines && asserts.MatchString(r.Test):
		return r.Test + "\n", nil
	case !defines:
		return "", errors.New("its test neither defines check(candidate) nor asserts anything, so any sample would pass")
	case strings.TrimSpace(r.EntryPoint) == "":
		return "", errors.New("entry_point is missing")
	}
	return r.Test + "\ncheck(" + r.EntryPoint + ")\n", nil
}

func (r *problemRecord) humanEval(p *problem) ([]byte, error) {
	tests, err := r.callCheck()
	p.prompt, p.entryPoint, p.cpuSeconds = *r.Prompt, r.EntryPoint, pythonSeconds(tests)
	p.job = testsJob("python", asModule)
	return []byte(tests), err
}

var firstCall = regexp.MustCompile(`^assert\W+(?:(?:not|set|sorted|list|tuple|math\.isclose)\W+)*(\w+)\s*\(`)

// mbpp has no prompt in code: every sample is a whole program.
func (r *problemRecord) mbpp(p *problem) ([]byte, error) {
	// EvalPlus's files keep MBPP's three asserts in test_list, and have the full tests in test.
	tests := r.Test
	if strings.TrimSpace(tests) == "" {
		tests = strings.Join(r.TestList, "\n")
	}
	if strings.TrimSpace(tests) == "" {
		return nil, errors.New("test_list is empty, so any sample would pass")
	}
	if call := firstCall.FindStringSubmatch(strings.Join(r.TestList, "\n")); call != nil {
		p.entryPoint = call[1]
	}
	p.cpuSeconds, p.job = pythonSeconds(tests), testsJob("python", asModule)
	return []byte(strings.Join(slices.Concat(r.TestImports, []string{r.TestSetupCode, tests, ""}), "\n")), nil
}

// testsJob is the job function of a problem that is judged by test code.
func testsJob(language string, prepare func(program string) string) func(program, testsBlob string) jobs.Job {
	return func(program, testsBlob string) jobs.Job {
		return jobs.Job{Language: language, Code: jobs.Text(prepare(program) + "\n"), Tests: &jobs.Content{Blob: testsBlob}}
	}
}

// A sample's `if __name__ == "__main__"` block must not run: the harnesses exec
// it in an empty namespace, where the name is "builtins". Its tests are main again.
const (
	leaveMain  = "__kiln_name, __name__ = __name__, \"builtins\"\n"
	resumeMain = "\n__name__ = __kiln_name"
)

func asModule(program string) string { return withPrelude(leaveMain, program) + resumeMain }

var futureImport = regexp.MustCompile(`(?m)^from __future__ import [\w, ]+`)

// withPrelude puts Python code before a program, but after the imports that must come first.
func withPrelude(prelude, program string) string {
	for _, future := range futureImport.FindAllString(program, -1) {
		prelude = future + "\n" + prelude
	}
	return prelude + futureImport.ReplaceAllString(program, "")
}
