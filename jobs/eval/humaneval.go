package eval

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// humanEval is a record of HumanEval or HumanEval+.
type humanEval struct {
	canonical
	Language   string `json:"language"`
	Prompt     string `json:"prompt"`
	EntryPoint string `json:"entry_point"`
	Test       string `json:"test"`
}

var (
	definesCheck = regexp.MustCompile(`(?m)^def check\(`)
	callsCheck   = regexp.MustCompile(`(?m)^check\(`)
	asserts      = regexp.MustCompile(`(?m)^assert\b`)
)

// callCheck returns tests that run: most files only define check, and leave the call to the harness.
func (r *humanEval) callCheck() (string, error) {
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

func (r *humanEval) read(p *Problem, options Options) ([]byte, error) {
	if r.Language != "" && packLanguage(p.ID, r.Language) == "" {
		return nil, fmt.Errorf("problems in %.40q cannot be scored in this format; submit them as jobs with tests", r.Language)
	}
	tests, err := r.callCheck()
	p.prompt, p.entryPoint = r.Prompt, r.EntryPoint
	return p.judgeByPython(tests, options), err
}
