package eval

import (
	"cmp"
	"fmt"
	"strings"

	"example.com/kiln/jobs"
)

// bigCodeBench is a record of BigCodeBench, or of SandboxFusion's copy, whose prompt is Content.
type bigCodeBench struct {
	canonical
	CompletePrompt string `json:"complete_prompt"`
	CodePrompt     string `json:"code_prompt"`
	Content        string `json:"content"`
	EntryPoint     string `json:"entry_point"`
	Test           string `json:"test"`
}

// bigCodeBenchSeconds is that harness's limit for a sample.
const bigCodeBenchSeconds = 240

// bigCodeBenchPrelude runs a sample as the harness does: as a module __test__ that has sys and os, in an empty directory.
const bigCodeBenchPrelude = `import os, sys; environ = os.environ; sys.modules["__test__"] = sys.modules[__name__]; ` +
	`os.mkdir("/tmp/work"); os.chdir("/tmp/work"); __kiln_name, __name__ = __name__, "__test__"` + "\n"

// runTestCases follows the tests, which leave it to the harness to run their class.
const runTestCases = `
def __kiln_run(unittest=__import__("unittest"), write=__import__("os").write):
    suite = unittest.TestLoader().loadTestsFromTestCase(TestCases)
    total, result = suite.countTestCases(), unittest.TextTestRunner(sys.__stderr__).run(suite)
    bad = {getattr(test, "test_case", test).id() for test, _ in result.failures + result.errors}
    write(1, b"\n%s %s %%d %%d\n" %% (max(0, result.testsRun - len(result.skipped) - len(bad)), total))
__kiln_run()
`

func hasTestCases(r record) bool { return strings.Contains(r.text("test"), "class TestCases(") }

func (r *bigCodeBench) read(p *Problem, _ Options) ([]byte, error) {
	if !strings.Contains(r.Test, "TestCases") {
		return nil, fmt.Errorf("its test has no class TestCases: %w", ErrNoTests)
	}
	p.prompt, p.entryPoint, p.cpuSeconds = cmp.Or(r.CompletePrompt, r.Content, r.CodePrompt), cmp.Or(r.EntryPoint, "task_func"), bigCodeBenchSeconds
	// The harness starts every sample with the prompt's imports, which models often leave out.
	imports := cmp.Or(r.CodePrompt, p.prompt) + "\n    pass\n"
	prepare := testsJob(func(program string) string { return withPrelude(bigCodeBenchPrelude, imports+program) + resumeMain })
	p.job = func(program, testsBlob string) jobs.Job {
		job := prepare(program, testsBlob)
		job.Image = "science"
		return job
	}
	p.setToken(r.Test)
	return []byte(`__name__ = "__test__"` + "\n" + r.Test + "\nimport sys" + fmt.Sprintf(runTestCases, tallyWord, p.Token)), nil
}
