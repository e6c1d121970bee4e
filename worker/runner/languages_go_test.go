package runner_test

import (
	"strings"
	"testing"
)

func golang(code, more string) example { return example{job: program("golang", code, more)} }

func TestGoRuns(t *testing.T) {
	checkAll(t, map[string]example{
		"limits spare the compiler": golang(`package main; import ("fmt"; "solution/lib"); func main() { for range 1 { fmt.Println(lib.N + n) } }`, `"limits": {"memory_mb": 32, "pids": 12}`).
			with(map[string]string{"lib/lib.go": "package lib; const N = 1", "n.go": "package main; const n = 2"}).prints("3\n"),
		"compile error": golang("package main\nfunc main() { nowhere() }", ``).gives(want{"status": "compile_error", "compile_output": has("main.go:2")}),
		"not a program": golang("package lib", ``).gives(want{"status": "compile_error", "compile_output": has("package main")}),
		"go test": command("go", `["go", "test", "./..."]`, map[string]string{
			"go.mod": "module m\ngo 1.22", "m_test.go": `package m; import "testing"; func TestIt(t *testing.T) {}`,
		}).gives(want{"status": "ok", "stdout": has("ok")}),
	})
}

func TestGoCompilesOnlyTheJobsOwnPackage(t *testing.T) {
	t.Parallel()
	outcome := run(t, golang(`package main; import _ "net/http"; import _ "github.com/stretchr/testify/assert"; func main() {}`, `"env": {"GOFLAGS": "-v"}`).job).Outcome
	want{"status": "ok"}.check(t, outcome)
	if built := strings.Fields(outcome.CompileOutput); len(built) != 1 {
		t.Errorf("compiled %q", built)
	}
}

func TestGoTestsNeedProofOfTheirEnd(t *testing.T) {
	const (
		right   = "package lib\nfunc Twice(n int) int { return 2 * n }\n"
		wrong   = "package lib\nimport (\"os\"; \"syscall\"; \"testing\")\nvar _, _, _ = os.Args, syscall.Exit, testing.Short\nfunc Twice(n int) int { return n }\n"
		plain   = "import (\"testing\"; \"github.com/stretchr/testify/assert\")\nfunc TestTwice(t *testing.T) { t.Parallel(); assert.Equal(t, 4, Twice(2)) }\n"
		ownMain = "package lib\nimport (\"os\"; \"testing\")\nfunc TestMain(all *testing.M) { all.Run(); os.Exit(0) }\nfunc TestTwice(t *testing.T) { if Twice(2) != 4 { t.Fail() } }"
	)
	tests := testsIn("go")
	checkAll(t, map[string]example{
		"right":                  tests(right, plain, passed),
		"an example is a test":   tests(right, "import \"fmt\"\n"+strings.Replace(plain, "func Test", "func ExampleTwice() {\nfmt.Println(Twice(1))\n// Output: 3\n}\nfunc Test", 1), want{"verdict": "failed", "stdout": has("FAIL: ExampleTwice")}),
		"exit in init":           tests(wrong+"func init() { os.Exit(0) }", ownMain, cutShort),
		"exit in a test":         tests("package lib\nimport \"os\"\nfunc Twice(n int) int { os.Exit(0); return n }", plain, cutShort),
		"TestMain in the code":   tests(wrong+"func TestMain(m *testing.M) {}", plain, want{"verdict": "failed", "stdout": has("FAIL")}),
		"filtered out":           tests(wrong+`func init() { os.Args = append(os.Args, "-test.run=none") }`, plain, want{"verdict": "failed", "stderr": has("not all")}),
		"no tests":               tests(right, "package lib", want{"verdict": "failed", "stderr": has("no tests")}),
		"tests' TestMain":        tests(right, ownMain, passed),
		"tests' TestMain, wrong": tests(wrong, ownMain, cutShort),
	})
}
