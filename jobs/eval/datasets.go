package eval

import (
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"example.com/kiln/jobs"
)

// To add a data set:
//
//  1. Add its fields to problemRecord.
//  2. Write its reader in a file of its own. mbpp.go is the shortest example.
//  3. Add the case that recognises its records to dataSet.

// reader fills in a problem from a record of one data set, and returns the problem's tests.
type reader func(*Problem) (tests []byte, err error)

// problemRecord has the fields of every data set.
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

// dataSet tells from its fields which data set the record belongs to, and returns the reader for it.
func (r *problemRecord) dataSet(id string) (reader, error) {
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

// testsJob returns the job function of a problem that is judged by test code.
func testsJob(language string, prepare func(program string) string) func(program, testsBlob string) jobs.Job {
	return func(program, testsBlob string) jobs.Job {
		return jobs.Job{Language: language, Code: jobs.Text(prepare(program) + "\n"), Tests: &jobs.Content{Blob: testsBlob}}
	}
}
