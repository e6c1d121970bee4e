package eval

import (
	"errors"
	"regexp"
	"slices"
	"strings"
)

var firstCall = regexp.MustCompile(`^assert\W+(?:(?:not|set|sorted|list|tuple|math\.isclose)\W+)*(\w+)\s*\(`)

// mbpp reads MBPP and MBPP+. Their prompts are prose, so every sample is a whole program.
func (r *problemRecord) mbpp(p *Problem) ([]byte, error) {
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
	p.judgeByPython(tests)
	return []byte(strings.Join(slices.Concat(r.TestImports, []string{r.TestSetupCode, tests, ""}), "\n")), nil
}
