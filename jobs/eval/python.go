package eval

import (
	_ "embed"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// The default limits on CPU time. EvalPlus runs up to a thousand inputs in one test.
const (
	unitTestSeconds = 10
	evalPlusSeconds = 60
)

// maxLiteralDigits is the longest integer that Python compiles unless it is told otherwise.
const maxLiteralDigits = 4300

//go:embed tally_asserts.py
var tallyAsserts string

//go:embed explain_assert.py
var explainAssert string

// explainAsserts goes before the assertions on a Python sample. It costs nothing until an exception ends the program.
var explainAsserts = `__import__("sys").excepthook = lambda *failure: exec(` + strconv.Quote(explainAssert+"explain(*failure)") + `, {"failure": failure})` + "\n"

// callInOwnScope returns tests that call the function run of a script, with the sample's globals and then texts.
func callInOwnScope(script string, texts ...string) []byte {
	var quoted []string
	for _, text := range texts {
		quoted = append(quoted, strconv.Quote(text))
	}
	return fmt.Appendf(nil, `exec(%q, {"sample": globals(), "texts": [%s]})`+"\n", script+"run(sample, *texts)", strings.Join(quoted, ", "))
}

func pythonBool(value bool) string {
	if value {
		return "True"
	}
	return "False"
}

// judgeByPython makes p a problem whose samples are followed by tests, and returns those as they are to run.
func (p *Problem) judgeByPython(tests string, options Options) []byte {
	p.cpuSeconds, p.job = unitTestSeconds, testsJob(asModule)
	if strings.Contains(tests, "\ndef assertion(") {
		p.cpuSeconds = evalPlusSeconds
	}
	// EvalPlus writes its expected values out with that limit lifted.
	for digits := range strings.FieldsFuncSeq(tests, func(r rune) bool { return r < '0' || r > '9' }) {
		if len(digits) > maxLiteralDigits {
			p.env = map[string]string{"PYTHONINTMAXSTRDIGITS": "0"}
		}
	}
	return p.tallied(tests, options)
}

// tallied returns Python tests, which for partial credit count their assertions.
func (p *Problem) tallied(tests string, options Options) []byte {
	if !options.PartialCredit {
		return []byte(tests)
	}
	p.setToken(tests)
	return callInOwnScope(tallyAsserts, tests, tallyWord+" "+p.Token)
}

// A sample's `if __name__ == "__main__"` block must not run: the harnesses exec
// it in an empty namespace, where the name is "builtins". The name is restored for the tests.
const (
	leaveMain  = "__kiln_name, __name__ = __name__, \"builtins\"\n"
	resumeMain = "\n__name__ = __kiln_name"
)

func asModule(program string) string { return withPrelude(leaveMain, program) + resumeMain }

// futureImport matches such a statement in code whose comments and literals are blanked out.
// Its group leaves out a semicolon after it. Each ~ stands for a blank or a continued line.
var futureImport = regexp.MustCompile(strings.ReplaceAll(
	`\b(from~+__future__~+import(?:~*\([\w\s,\\]*\)|(?:~|[\w,])+));?`, "~", `(?:[ \t]|\\\r?\n)`))

// withPrelude puts Python code before a program, but after the imports that must come first.
func withPrelude(prelude, program string) string {
	if !strings.Contains(program, "__future__") {
		return prelude + program
	}
	var futures []string
	var rest strings.Builder
	done := 0
	for _, match := range futureImport.FindAllStringSubmatchIndex(blankOutText("python", program), -1) {
		start, end := match[0], match[1]
		// An indented import is an error where it stands, and stays one.
		if start > done && program[start-1] != '\n' && !strings.HasSuffix(strings.TrimRight(program[done:start], " \t"), ";") {
			continue
		}
		futures = append(futures, program[start:match[3]]+"\n")
		rest.WriteString(program[done:start])
		done = len(program) - len(strings.TrimLeft(program[end:], " \t"))
	}
	slices.Reverse(futures) // Any order would run, but the keys in existing journals depend on this one.
	return strings.Join(futures, "") + prelude + rest.String() + program[done:]
}
