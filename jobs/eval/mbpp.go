package eval

import (
	"regexp"
	"slices"
	"strings"
)

// mbpp is a record of MBPP or MBPP+. Their prompts are prose, so every sample is a whole program.
type mbpp struct {
	Code          string   `json:"code"`
	Test          string   `json:"test"`
	TestList      []string `json:"test_list"`
	TestImports   []string `json:"test_imports"`
	TestSetupCode string   `json:"test_setup_code"`
}

var firstCall = regexp.MustCompile(`^assert\W+(?:(?:not|set|sorted|list|tuple|math\.isclose)\W+)*(\w+)\s*\(`)

func (r *mbpp) read(p *Problem, options Options) ([]byte, error) {
	// EvalPlus's files keep MBPP's three asserts in test_list, and have the full tests in test.
	tests := r.Test
	if strings.TrimSpace(tests) == "" {
		tests = strings.Join(r.TestList, "\n")
	}
	if strings.TrimSpace(tests) == "" {
		return nil, ErrNoTests
	}
	if call := firstCall.FindStringSubmatch(strings.Join(r.TestList, "\n")); call != nil {
		p.entryPoint = call[1]
	}
	return p.judgeByPython(strings.Join(slices.Concat(r.TestImports, []string{r.TestSetupCode, tests, ""}), "\n"), options), nil
}

func (r *mbpp) references() ([]Sample, error) { return canonical{r.Code}.references() }
