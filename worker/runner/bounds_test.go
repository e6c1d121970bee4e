package runner_test

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"example.com/kiln/internal/costtest"
	"example.com/kiln/jobs"
	"example.com/kiln/sandbox"
)

func withAsterisks(job jobs.Job, count int) jobs.Job {
	job.Secrets = map[string]string{}
	for i := range count {
		job.Secrets[fmt.Sprint("S", i)] = "*"
	}
	return job
}

func TestAMaskIsNotMaskedAgain(t *testing.T) {
	costtest.Linear(t, 17, 16*costtest.MiB, func(count int) func() {
		resolved := task(t, withAsterisks(bash("echo '*'", ``), count))
		return func() { want{"stdout": "***\n", "truncated": false}.check(t, runTask(t, resolved).Outcome) }
	})
}

func TestMaskingKeepsToTheLimits(t *testing.T) {
	asterisks := func(job jobs.Job, w want) example { return example{withAsterisks(job, 17), w} }
	const report = `echo "<testsuite><testcase name='*'><failure>&#42;</failure></testcase></testsuite>" >r.xml`
	checkAll(t, map[string]example{
		"cases": asterisks(bash("printf '*'", `"cases": [{}, {}], "limits": {"total_output_bytes": 4}`), want{"cases.0.stdout": "***", "cases.1.stdout": "*", "truncated": true}),
		"value": asterisks(python("def f(): return ['*']", `"entry_point": "f", "cases": [{"call": [], "expected": ["*"]}]`), want{"verdict": "passed", "cases.0.returned.0": "***"}),
		"setup": asterisks(bash("", `"setup": {"commands": [["echo", "*"]]}`), want{"setup_output": "***\n"}),
		"report": asterisks(bash(report, `"junit": "r.xml", "must_pass": ["*"]`),
			want{"report.tests.0.id": "***", "report.tests.0.message": "***", "message": has(`"***" failed`)}),
		"paths": {bash("touch a b", `"secrets": {"A": "a", "B": "b"}, "collect": ["?"]`), want{"artifacts.0.path": "***", "artifacts.1": nil, "truncated": true}},
	})

	var live []byte
	resolved := task(t, withAsterisks(bash("printf '*-*-*'", `"limits": {"output_bytes": 5}`), 1))
	resolved.Follow = func(_ sandbox.Stream, data []byte) { live = append(live, data...) }
	want{"status": "ok", "stdout": "***-*", "truncated": true}.check(t, runTask(t, resolved).Outcome)
	if string(live) != "***-*" {
		t.Errorf("the live output is %q", live)
	}
}

func TestAValueThatIsTooDeepFailsItsCase(t *testing.T) {
	const code = "def f(n):\n    value = 0\n    for _ in range(n): value = [value]\n    return value"
	cases := fmt.Sprintf(`"entry_point": "f", "cases": [{"call": [%d]}, {"call": [%d]}, {"call": [9998], "expected": 0}]`, jobs.MaxDepth, jobs.MaxDepth+1)
	want{
		"verdict": "failed", "cases_passed": 1, "cases.0.returned": has("[[0]]"),
		"cases.1.verdict": "failed", "cases.1.message": has("256 deep"), "cases.1.returned": nil,
		"cases.2.verdict": "failed", "cases.2.returned": nil,
	}.check(t, run(t, python(code, cases)).Outcome)
}

func TestABlobIsReadOnceForAllItsUses(t *testing.T) {
	data := bytes.Repeat([]byte("line\n"), 50_000)
	blob := &jobs.Content{Blob: jobs.Digest(data)}
	costtest.Linear(t, 2, 16*costtest.MiB, func(count int) func() {
		job := bash("cat", `"output": "none"`)
		job.Files = map[string]jobs.Content{"a": *blob, "b": *blob}
		job.Cases = &jobs.Cases{List: slices.Repeat([]jobs.Case{{Stdin: blob, ExpectedStdout: blob}}, count)}
		resolved, reads := task(t, job), 0
		resolved.Blob = func(context.Context, string) ([]byte, error) {
			reads++
			return slices.Clone(data), nil
		}
		return func() {
			want{"verdict": "passed"}.check(t, runTask(t, resolved).Outcome)
			if reads != 1 {
				t.Errorf("%d cases read the blob %d times", count, reads)
			}
		}
	})
}

func TestTotalSecondsBoundsTheAttempt(t *testing.T) {
	outOfTime := want{"status": "timeout", "message": has("total_seconds")}
	hangs := bash("true", `"limits": {"total_seconds": 0.2}`)
	hangs.Checker = &jobs.Checker{Language: "bash", Code: *jobs.Text("sleep 1000")}
	// Each case gets a new sandbox, which takes far longer than the case.
	replaced := `"writable": ["/etc"], "limits": {"total_seconds": 1}, "cases": [{}` + strings.Repeat(",{}", 999) + "]"
	checkAll(t, map[string]example{
		"without cases":      {bash("sleep 1000", `"limits": {"total_seconds": 0.2}`), outOfTime},
		"replaced sandboxes": {bash("", replaced), want{"status": "timeout", "message": has("total_seconds"), "cases.200": nil}},
		"a checker hangs":    {hangs, want{"message": has("total_seconds")}},
	})
}
