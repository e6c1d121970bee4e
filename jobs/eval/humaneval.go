package eval

import (
	"errors"
	"regexp"
	"strings"
)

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

// humanEval reads HumanEval and HumanEval+.
func (r *problemRecord) humanEval(p *Problem) ([]byte, error) {
	tests, err := r.callCheck()
	p.prompt, p.entryPoint = *r.Prompt, r.EntryPoint
	p.judgeByPython(tests)
	return []byte(tests), err
}
