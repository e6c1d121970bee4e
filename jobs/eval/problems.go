package eval

import (
	"errors"
	"fmt"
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
	env                map[string]string
	// job makes the job that judges a whole program by the blob of tests.
	job func(program, testsBlob string) jobs.Job

	tests   spooled
	samples []*sample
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

// testsJob is the job function of a problem that is judged by test code.
func testsJob(language string, prepare func(program string) string) func(program, testsBlob string) jobs.Job {
	return func(program, testsBlob string) jobs.Job {
		return jobs.Job{Language: language, Code: jobs.Text(prepare(program) + "\n"), Tests: &jobs.Content{Blob: testsBlob}}
	}
}
