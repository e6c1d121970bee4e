package runner_test

import (
	"context"
	"encoding/json"
	"testing"

	"example.com/kiln/jobs"
)

const echoCases = `"cases": [{"stdin": "1", "expected_stdout": "1"}, {"name": "two", "stdin": "2", "expected_stdout": "2"}, {"stdin": "3", "expected_stdout": "3"}]`

// inCaseTwo is a Python program that echoes its input, after doing something on the input 2.
func inCaseTwo(statement, more string) jobs.Job {
	return python("import os, signal\nn = input()\nif n == '2': "+statement+"\nprint(n)", echoCases+more)
}

func onlyCaseTwoFails(w want) want {
	w["cases.0.verdict"], w["cases.2.verdict"], w["cases_passed"], w["cases_total"], w["verdict"] = "passed", "passed", 2, 3, "failed"
	return w
}

func TestCases(t *testing.T) {
	checkAll(t, map[string]example{
		"all right": {inCaseTwo("pass", ``), want{"status": "ok", "verdict": "passed", "cases_passed": 3, "cases.1.name": "two", "cases.1.stdout": "2\n"}},
		"wrong":     {inCaseTwo("n = 5", ``), onlyCaseTwoFails(want{"status": "ok", "message": has(`Case 2 ("two")`)})},
		"crash":     {inCaseTwo("os.abort()", ``), onlyCaseTwoFails(want{"status": "runtime_error", "signal": "SIGABRT"})},
		"exit code": {inCaseTwo("exit(7)", ``), onlyCaseTwoFails(want{"cases.1.exit_code": 7})},
		"memory":    {inCaseTwo("b'x' * (300 << 20)", `, "limits": {"memory_mb": 64}`), onlyCaseTwoFails(want{"status": "memory_limit"})},
		"fail fast": {inCaseTwo("n = 5", `, "fail_fast": true`), want{"verdict": "failed", "cases.2": nil, "cases_passed": 1, "cases_total": 3}},

		"kills its parent": {inCaseTwo("os.getppid() > 1 and os.kill(os.getppid(), 9)", ``), want{"verdict": "passed"}},
		"kills everything": {inCaseTwo("os.system('kill -9 -1')", ``), onlyCaseTwoFails(want{"cases.1.signal": "SIGKILL"})},
		"locks its files":  {inCaseTwo("os.makedirs('a/b'); os.chmod('a', 0); os.chmod('/tmp', 0)", ``), want{"verdict": "passed"}},
		"rewrites itself":  {inCaseTwo("open('main.py', 'w').write('exit(1)')", ``), want{"verdict": "passed"}},
		"reads its parent": {inCaseTwo("open(f'/proc/{os.getppid()}/mem', 'rb')", ``), onlyCaseTwoFails(want{"cases.1.stderr": has("PermissionError")})},
		"reopens stdin":    {python("print(open('/dev/stdin').read())", echoCases), want{"verdict": "passed"}},
		"nothing is left, forked": {
			python("import os, subprocess\nassert not os.path.exists('/tmp/a') and os.system('pgrep sleep')\nopen('/tmp/a', 'w')\nsubprocess.Popen(['sleep', '1000'], start_new_session=True)\nprint(input())", echoCases),
			want{"verdict": "passed"},
		},
		"nothing is left, cold": {bash("ls a ~/a 2>/dev/null; pgrep sleep; touch a ~/a; setsid sleep 1000 & cat", echoCases), want{"verdict": "passed"}},

		"numpy":         {python("import numpy; print(numpy.array([int(input())]).sum())", echoCases), want{"verdict": "passed", "cases.1.stderr": ""}},
		"shared memory": {python("import ctypes; assert ctypes.CDLL(None).shmget(7, 4096, 0o3600) >= 0; print(input())", echoCases), passed},
		"args":          {python("import sys; print(*sys.argv[1:])", `"args": ["a"], "cases": [{"args": ["b"], "expected_stdout": "a b"}, {"expected_stdout": "a"}]`), want{"verdict": "passed"}},
		"own env":       {python("import os; print(os.environ['V'] + input())", echoCases+`, "env": {"V": ""}`), want{"verdict": "passed"}},
		"unjudged":      {bash("cat", `"cases": [{"stdin": "a"}]`), want{"status": "ok", "verdict": nil, "cases.0.stdout": "a"}},
		"total time":    {bash("sleep 1000", echoCases+`, "limits": {"total_seconds": 0.3}`), want{"status": "timeout", "message": has("total_seconds"), "cases.1": nil, "verdict": "failed"}},
		"total output":  {bash("cat", echoCases+`, "limits": {"total_output_bytes": 2}`), want{"verdict": "passed", "truncated": true, "cases.1.stdout": "2", "cases.2.stdout": ""}},
		"keeps failed":  {inCaseTwo("n = 5", `, "output": "failed"`), want{"cases.0.stdout": "", "cases.1.stdout": "5\n"}},
	})
}

func TestWellBehavedCasesShareASandboxAndACommand(t *testing.T) {
	if events := run(t, inCaseTwo("open('litter', 'w')", ``)).Events; len(events) != 2 || events[1].Detail["runs"] != 3 {
		t.Errorf("events: %+v", events)
	}
}

func TestCasesInABlob(t *testing.T) {
	lines := []byte("{\"stdin\": \"a\", \"expected_stdout\": \"a\"}\r\n\r\n{\"stdin\": \"b\", \"expected_stdout\": \"c\"}")
	job := bash("cat", ``)
	job.Cases = &jobs.Cases{Blob: jobs.Digest(lines)}
	withBlob := task(t, job)
	withBlob.Blob = func(context.Context, string) ([]byte, error) { return lines, nil }
	want{"cases_passed": 1, "cases_total": 2}.check(t, runTask(t, withBlob).Outcome)
}

func TestPythonEntryPoint(t *testing.T) {
	call := func(code, entryPoint, cases string, w want) example {
		return example{python(code, `"entry_point": "`+entryPoint+`", "cases": [`+cases+`]`), w}
	}
	checkAll(t, map[string]example{
		"function": call("def f(a, b):\n    print('noise')\n    return (a + b, None)\nif __name__ == '__main__': input()", "f",
			`{"call": [1, 2], "expected": [3, null]}, {"call": ["a", "b"], "expected": ["ab", null]}`,
			want{"verdict": "passed", "cases.0.returned.0": 3, "cases.0.stdout": "noise\n"}),
		"method":    call("class Solution:\n    def f(self, n): return n + 1", "Solution.f", `{"call": [9007199254740992], "expected": 9007199254740992}`, want{"verdict": "failed", "cases.0.returned": 9007199254740993}),
		"null":      call("def f(): return 0", "f", `{"call": [], "expected": null}`, failed),
		"printed":   call("def f(): print(1); exit(0)", "f", `{"call": [], "expected": 1}`, want{"verdict": "failed", "message": has("before its entry point")}),
		"missing":   call("", "f", `{"call": [], "expected": 1}`, want{"status": "runtime_error"}),
		"not JSON":  call("def f(): return float('nan')", "f", `{"call": [], "expected": 1}`, want{"verdict": "failed", "cases.0.returned": nil}),
		"array":     call("import numpy\ndef f(): return numpy.arange(2)", "f", `{"call": [], "expected": [0, 1]}`, passed),
		"own json":  {python("import json\ndef f(): return json.MINE", `"entry_point": "f", "files": {"json.py": "MINE = 1"}, "cases": [{"call": [], "expected": 1}]`), passed},
		"always eq": call("class E:\n    def __eq__(self, other): return True\ndef f(): return E()", "f", `{"call": [], "expected": 1}`, failed),
	})
}

func TestChecker(t *testing.T) {
	checked := func(job jobs.Job, code string) jobs.Job {
		job.Checker = &jobs.Checker{Language: "py", Code: *jobs.Text(code)}
		return job
	}
	const sums = "import sys\ngiven, expected, actual = (open(p).read() for p in sys.argv[1:])\nif int(actual) != int(given) + int(expected): sys.exit('not the sum')"
	checkAll(t, map[string]example{
		"passes":   {checked(bash("echo 5", `"stdin": "2", "expected_stdout": "3"`), sums), passed},
		"rejects":  {checked(bash("echo 3", `"stdin": "2", "expected_stdout": "3"`), sums), want{"status": "ok", "verdict": "failed", "message": has("not the sum")}},
		"cases":    {checked(bash("echo 4", echoCases), sums), want{"cases_passed": 1, "cases.1.verdict": "passed", "cases.2.verdict": "failed"}},
		"breaks":   {checked(bash("echo 1", `"expected_stdout": "1"`), "exit(3)"), want{"status": "checker_error", "verdict": nil, "stdout": "1\n"}},
		"not used": {checked(bash("exit 1", ``), "exit(0)"), want{"status": "runtime_error", "verdict": "failed"}},
	})
}

func TestWhatIsExpectedNeverEntersTheSandbox(t *testing.T) {
	search, _ := json.Marshal("grep -rls needle-$((6 * 7)) /work /tmp /run /home /dev/shm /proc/[0-9]*/{environ,cmdline}")
	job, err := jobs.Parse([]byte(`{"language": "bash", "code": ` + string(search) + `, "files": {"decoy": "needle-42"}, "cases": [{"expected_stdout": "needle-42"}]}`))
	if err != nil {
		t.Fatal(err)
	}
	want{"cases.0.stdout": "/work/decoy\n"}.check(t, run(t, job).Outcome)
}
