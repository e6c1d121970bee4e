package eval

import (
	"regexp"
	"strings"
)

// mbxp is a record of MBXP or Multilingual HumanEval, in Go or TypeScript. Its test is a program that fails by throwing.
type mbxp struct {
	canonical
	Language   string `json:"language"`
	Prompt     string `json:"prompt"`
	EntryPoint string `json:"entry_point"`
	Test       string `json:"test"`
}

var goMain = regexp.MustCompile(`(?m)^func main\(\)`)

func isMBXP(r record) bool {
	language := canonicalLanguage(r.text("language"))
	return language == "typescript" || language == "go" && goMain.MatchString(r.text("test"))
}

func (r *mbxp) read(p *Problem, _ Options) ([]byte, error) {
	if strings.TrimSpace(r.Test) == "" {
		return nil, ErrNoTests
	}
	p.language, p.prompt, p.entryPoint, p.cpuSeconds = canonicalLanguage(r.Language), r.Prompt, r.EntryPoint, packSeconds
	if p.language == "typescript" {
		// The harness runs what tsc makes of any code, whatever errors it reports.
		p.job, p.env = testsJob(asItIs), map[string]string{"TSCFLAGS": "--target es5 --noCheck --noLib"}
		return []byte(r.Test), nil
	}
	// The test uses the prompt's imports. As in the harness, a sample gets no others.
	test := goMain.ReplaceAllString(r.Test, "func TestAll(*testing.T)")
	test = prepareGoWith([]string{"encoding/json", "fmt", "math", "reflect", "testing"}, test, func(string) bool { return true })
	p.job = testsJob(func(program string) string {
		return prepareGoWith(nil, program, func(name string) bool { return name == "json" || name == "reflect" })
	})
	return []byte(test), nil
}
