package eval

import (
	"regexp"
	"slices"
	"strings"
)

// The default limits on CPU time. EvalPlus runs up to a thousand inputs in one test.
const (
	unitTestSeconds = 10
	evalPlusSeconds = 60
)

// maxLiteralDigits is the longest integer that Python compiles unless it is told otherwise.
const maxLiteralDigits = 4300

// judgeByPython makes p a problem whose samples are followed by tests.
func (p *Problem) judgeByPython(tests string) {
	p.cpuSeconds, p.job = unitTestSeconds, testsJob("python", asModule)
	if strings.Contains(tests, "\ndef assertion(") {
		p.cpuSeconds = evalPlusSeconds
	}
	// EvalPlus writes its expected values out with that limit lifted.
	for digits := range strings.FieldsFuncSeq(tests, func(r rune) bool { return r < '0' || r > '9' }) {
		if len(digits) > maxLiteralDigits {
			p.env = map[string]string{"PYTHONINTMAXSTRDIGITS": "0"}
		}
	}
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
