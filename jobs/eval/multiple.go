package eval

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// multiPLE is a record of MultiPL-E. Its harness joins the prompt, a completion that ends before a stop token, and the tests.
type multiPLE struct {
	Language   string   `json:"language"`
	Prompt     string   `json:"prompt"`
	Tests      string   `json:"tests"`
	StopTokens []string `json:"stop_tokens"`
	// Solution is in SandboxFusion's copy alone, and is a chat model's answer.
	Solution string `json:"gpt_solution"`
}

// multiPLESeconds is that harness's limit for a sample.
const multiPLESeconds = 15

var (
	closingBrace = regexp.MustCompile(`^\s*\}\n?`)
	rustMainOpen = regexp.MustCompile(`(?m)^fn main\(\)`)
)

func (r *multiPLE) read(p *Problem, options Options) ([]byte, error) {
	p.language = canonicalLanguage(r.Language)
	if definitionPatterns[p.language] == nil {
		return nil, fmt.Errorf("kiln cannot test %.40q; it can test %s", r.Language, strings.Join(slices.Sorted(maps.Keys(definitionPatterns)), ", "))
	}
	if strings.TrimSpace(r.Tests) == "" {
		return nil, ErrNoTests
	}
	if inPrompt := definitionsIn(p.language, r.Prompt); inPrompt != nil {
		p.entryPoint = inPrompt[len(inPrompt)-1].name
	}
	// Where the function's closing brace is a stop token, the tests open with it.
	closer := closingBrace.FindString(r.Tests)
	tests, stops := r.Tests[len(closer):], r.StopTokens
	p.prompt, p.cpuSeconds, p.job = r.Prompt, multiPLESeconds, testsJob(asItIs)
	p.program = func(code string, whole, fenced bool) (string, error) {
		return p.joinMultiPLE(code, whole, fenced, stops, closer), nil
	}
	switch p.language {
	case "python":
		return p.judgeByPython(tests+"\n", options), nil
	case "cpp":
		p.env = map[string]string{"CXXFLAGS": "-O0"} // As in the harness.
	case "typescript":
		p.env = map[string]string{"TSCFLAGS": "--target esnext --noEmitOnError --skipLibCheck"} // The harness checks types.
	case "rust":
		tests = rustMainOpen.ReplaceAllString(tests, "#[test]\nfn all()")
	case "go":
		// The prompt imports these for the tests.
		tests = prepareGoWith([]string{"fmt", "testing"}, tests, func(string) bool { return true })
		p.job = testsJob(func(program string) string {
			return prepareGoWith(nil, program, func(name string) bool { return name == "fmt" || name == "testing" })
		})
	case "d":
		tests = strings.Replace(tests, "void main(){}", "", 1) // A sample may have one, and the compiler adds it if not.
	}
	return []byte(tests), nil
}

// joinMultiPLE returns the program that the tests can follow, once closer has been taken off them.
func (p *Problem) joinMultiPLE(code string, whole, fenced bool, stops []string, closer string) string {
	// The tests of these languages are the rest of a class.
	inClass := p.language == "java" || p.language == "csharp" || p.language == "scala"
	if rest, repeats := strings.CutPrefix(code, p.prompt); repeats && !fenced && !whole {
		code = rest
	} else if whole || fenced && p.defines(code) || p.startsWithDefinition(code) {
		if inClass {
			return p.openClass(code)
		}
		return p.withPromptsImports(code)
	}
	for _, stop := range stops {
		// A blank line ends nothing in a chat model's answer.
		if stop != "" && (!fenced || closer != "") {
			code, _, _ = strings.Cut(code, stop)
		}
	}
	return p.prompt + code + "\n" + closer
}

// startsWithDefinition says whether code writes the function again, with nothing of a body before that.
func (p *Problem) startsWithDefinition(code string) bool {
	return p.defines(code) && !indented.MatchString(code) && !closesOuterBlock(p.language, code)
}

var (
	// fileHeader matches a line that a file may have only once, at its start.
	fileHeader = regexp.MustCompile(`(?m)^(?:<\?php|#lang .*|package \w+)[ \t]*$|\?>\s*\z`)
	importLine = regexp.MustCompile(`(?m)^(?:# *include|import |using |from \S+ import )[^(\n]*$`)
)

// withPromptsImports gives a whole program the header of the prompt, and those of its imports that it lacks.
func (p *Problem) withPromptsImports(code string) string {
	lines := fileHeader.FindAllString(p.prompt, 1)
	for _, line := range importLine.FindAllString(p.prompt, -1) {
		if !strings.Contains(code, line) {
			lines = append(lines, line)
		}
	}
	return strings.Join(append(lines, fileHeader.ReplaceAllString(code, "")), "\n")
}

var (
	classOpener = regexp.MustCompile(`(?m)^[ \t]*(?:\w+ )*(?:class|object) \w+[^{]*\{`)
	mainMethod  = regexp.MustCompile(`\b((?:void|def) +[mM]ain)\b`)
)

// openClass returns a whole program whose last class has the function, and is left open for the tests' main.
func (p *Problem) openClass(code string) string {
	code = mainMethod.ReplaceAllString(code, "${1}OfTheSample")
	blanked := blankOutText(p.language, code)
	function := 0
	for _, d := range definitionsIn(p.language, code) {
		if d.name == p.entryPoint {
			function = d.start
		}
	}
	for _, opener := range classOpener.FindAllStringIndex(blanked[:function], -1) {
		end := opener[1]
		for depth := 1; end < len(blanked); end++ {
			if depth += nesting(blanked[end]); depth == 0 {
				break
			}
		}
		if end > function {
			return p.withPromptsImports(code[:opener[0]] + code[min(end+1, len(code)):] + "\n" + code[opener[0]:end])
		}
	}
	imports := strings.Join(importLine.FindAllString(code, -1), "\n")
	return p.withPromptsImports(imports + "\n" + classOpener.FindString(p.prompt) + "\n" + importLine.ReplaceAllString(code, ""))
}

func (r *multiPLE) references() ([]Sample, error) {
	if strings.TrimSpace(r.Solution) == "" {
		return nil, nil
	}
	return []Sample{{Code: r.Solution, chat: true}}, nil
}
