package runner_test

import (
	"fmt"
	"strings"
	"testing"

	"example.com/kiln/jobs"
	"example.com/kiln/sandbox"
)

const inOneProcess = `, "case_process": "shared"`

func sandboxesOf(events []jobs.AuditEvent) (count int) {
	for _, event := range events {
		if event.Kind == jobs.AuditSandbox && fmt.Sprint(event.Detail["purpose"]) == "run" {
			count++
		}
	}
	return count
}

// Each of these programs echoes its input, in one of the ways that programs really do. None may need a fresh process.
func TestUsualProgramsPassInOneProcess(t *testing.T) {
	const calls = `"entry_point": "Solution.f", "cases": [{"call": [1], "expected": 2}, {"call": [2], "expected": 3}, {"call": [3], "expected": 4}]`
	jobsByName := map[string]jobs.Job{
		"python entry point":     python("seen = []\nclass Solution:\n    def f(self, n): seen.append(n); return n + len(seen)", calls+inOneProcess),
		"python own module":      python("import own; own.seen.append(input()); print(*own.seen)", echoCases+inOneProcess+`, "files": {"own.py": "seen = []"}`),
		"python own package":     python("from own import part; part.seen.append(input()); print(*part.seen)", echoCases+inOneProcess+`, "files": {"own/part.py": "seen = []"}`),
		"python cold":            python("print(input())", echoCases+inOneProcess+`, "env": {"PYTHONUNBUFFERED": "1"}`),
		"python as root":         python("print(input())", echoCases+inOneProcess+`, "user": "root"`),
		"javascript entry point": program("js", "let seen = 0; class Solution { async f(n) { return n + ++seen } }", calls+inOneProcess),
		"typescript":             program("ts", "const text: string = require('fs').readFileSync(0, 'utf8'); console.log(text)", echoCases+inOneProcess),
	}
	for _, code := range []string{
		"assert 'n' not in globals(); n = input()\nif __name__ == '__main__': print(n)",
		"print(open(0).read()); exit()",
		"out = open(1, 'w'); out.write(input())",
		"import builtins; assert not hasattr(builtins, 'n'); builtins.n = input(); print(n)",
		"import sys; sys.stdout.buffer.write(sys.stdin.buffer.read()); sys.stdout.close(); sys.exit(0)",
		"import typing\nclass C:\n    def f(self): pass\ntyping.List[C]; out = open(1, 'w'); out.write(input())",
		"import io, sys; sys.stdout = io.TextIOWrapper(sys.stdout.buffer); print(input())",
		"import atexit, io, os, sys; kept = sys.stdout = io.StringIO(); atexit.register(lambda: os.write(1, kept.getvalue().encode())); print(input())",
		"import threading, time; threading.Thread(target=lambda: time.sleep(0.05) or print(input())).start()",
		"import builtins; line = input(); builtins.input = lambda: line; print(input())",
		"import pickle\nclass C: pass\npickle.loads(pickle.dumps(C())); print(open('/dev/stdin').read())",
	} {
		jobsByName["python "+code] = python(code, echoCases+inOneProcess)
	}
	for _, code := range []string{
		"seen = (globalThis.seen ?? '') + require('fs').readFileSync('/dev/stdin'); if (require.main === module) console.log(seen)",
		"let text = ''; process.stdin.on('data', (data) => text += data).on('end', () => process.stdout.write(text))",
		"require('readline').createInterface({input: process.stdin}).on('line', (line) => { console.log(line); process.exit(0) })",
		"(async () => { for await (const data of process.stdin) console.log(`${data}`); process.exit() })().catch((e) => { console.log(e); process.exit(1) })",
		"process.on('exit', () => console.log(text)); const text = require('fs').readFileSync(0, 'utf8')",
	} {
		jobsByName["javascript "+code] = program("js", code, echoCases+inOneProcess)
	}
	for name, job := range jobsByName {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ran := run(t, job)
			want{"verdict": "passed", "cases.1.stderr": "", "cases.1.exit_code": 0}.check(t, ran.Outcome)
			if count := sandboxesOf(ran.Events); count != 1 {
				t.Errorf("it took %d sandboxes", count)
			}
		})
	}
}

func TestSharedCasesHaveOneProcessWhetherItStartsWarmOrCold(t *testing.T) {
	const unjudged = `"cases": [{}, {}, {}]` + inOneProcess
	const pid = "import os; print(os.getpid())"
	for _, job := range []jobs.Job{python(pid, unjudged), python(pid, unjudged+`, "workdir": "/tmp"`), program("js", "console.log(process.pid)", unjudged)} {
		if cases := run(t, job).Outcome.Cases; len(cases) != 3 || cases[0].Stdout == "" || cases[0].Stdout != cases[2].Stdout {
			t.Errorf("%s: %+v", job.Code.Data, cases)
		}
	}
}

func TestACaseThatFailsInTheSharedProcessGetsTheResultOfAFreshOne(t *testing.T) {
	inTwo := func(statement, more string) jobs.Job { return inCaseTwo(statement, inOneProcess+more) }
	inTwoJS := func(statement string) jobs.Job {
		return program("js", "let n = require('fs').readFileSync(0, 'utf8'); if (n == 2) { "+statement+" }; console.log(n)", echoCases+inOneProcess)
	}
	checkAll(t, map[string]example{
		"wrong":                  {inTwo("n = 5", ``), onlyCaseTwoFails(want{"status": "ok", "cases.1.stdout": "5\n"})},
		"raises":                 {inTwo("1 / 0", ``), onlyCaseTwoFails(want{"cases.1.stderr": has("Traceback (most recent call last):\n  File \"/work/main.py\"")})},
		"exit code":              {inTwo("print(n); exit(7)", ``), onlyCaseTwoFails(want{"cases.1.exit_code": 7})},
		"crash":                  {inTwo("os.abort()", ``), onlyCaseTwoFails(want{"signal": "SIGABRT"})},
		"memory":                 {inTwo("b'x' * (300 << 20)", `, "limits": {"memory_mb": 64}`), onlyCaseTwoFails(want{"status": "memory_limit"})},
		"output":                 {inTwo("print('x' * 999)", `, "limits": {"output_bytes": 100}`), onlyCaseTwoFails(want{"status": "output_limit"})},
		"time":                   {inTwo("any(iter(int, 1))", `, "limits": {"cpu_seconds": 1}`), onlyCaseTwoFails(want{"status": "timeout"})},
		"js throws":              {inTwoJS("console.log(n); throw new Error('two')"), onlyCaseTwoFails(want{"cases.1.stderr": has("Error: two")})},
		"js exits":               {inTwoJS("process.exitCode = 3"), onlyCaseTwoFails(want{"cases.1.exit_code": 3})},
		"js module":              {program("js", "import fs from 'fs'; console.log(fs.readFileSync(0, 'utf8'))", echoCases+inOneProcess), passed},
		"js catches its exit":    {inTwoJS("try { process.exit(0) } catch { require('fs').writeSync(1, n) }"), onlyCaseTwoFails(want{"cases.1.stdout": ""})},
		"js exits while serving": {inTwoJS("require('net').createServer().listen(); console.log(n); process.exit(0)"), passed},
		"late child":             {python("import multiprocessing, time\nn = input(); print(n, flush=True)\nif n != '3': multiprocessing.Process(target=lambda: n == '2' and (time.sleep(0.2), print('late'))).start()", echoCases+inOneProcess), onlyCaseTwoFails(want{})},
		"ends early":             {inTwo("print(n, flush=True); os._exit(0)", ``), passed},
		"args":                   {python("import sys; print(*sys.argv[1:])", `"args": ["a"], "cases": [{"expected_stdout": "a"}, {"args": ["b"], "expected_stdout": "a b"}, {"expected_stdout": "a"}]`+inOneProcess), passed},
		"long input":             {python("print(len(input()))", `"limits": {"memory_mb": 32}, "cases": [{"stdin": "a", "expected_stdout": "1"}, {"stdin": "`+strings.Repeat("a", 3<<20)+`", "expected_stdout": "3145728"}]`+inOneProcess), passed},

		"state in a library": {python("import math; assert math.pi > 3; math.pi = 0; print(input())", echoCases+inOneProcess), passed},
		"state in a file":    {python("open('once', 'x'); print(input())", echoCases+inOneProcess), passed},
		"state in a class":   {program("js", "[].once && process.exit(1); Array.prototype.once = 1; process.stdin.pipe(process.stdout)", echoCases+inOneProcess), passed},
	})
}

func TestSharingStopsWhenMostCasesFail(t *testing.T) {
	cases := strings.Repeat(`{"expected_stdout": "right"}, `, 19) + `{}`
	ran := run(t, python("print('wrong')", `"cases": [`+cases+`]`+inOneProcess))
	if count := sandboxesOf(ran.Events); len(ran.Outcome.Cases) != 20 || count != 3 {
		t.Errorf("%d cases took %d sandboxes", len(ran.Outcome.Cases), count)
	}
}

func TestSharingGoesOnAfterAFailureAndFollowersSeeEachCaseOnce(t *testing.T) {
	cases := `{"stdin": "a", "expected_stdout": "b"}` + strings.Repeat(`, {"stdin": "c", "expected_stdout": "c"}`, 3)
	followed := task(t, python("print(input())", `"cases": [`+cases+`]`+inOneProcess))
	var seen []byte
	followed.Follow = func(_ sandbox.Stream, data []byte) { seen = append(seen, data...) }
	if count := sandboxesOf(runTask(t, followed).Events); count != 2 || string(seen) != "a\nc\nc\nc\n" {
		t.Errorf("it took %d sandboxes, and showed %q", count, seen)
	}
}
