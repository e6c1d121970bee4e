package runner_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"example.com/kiln/jobs"
	"example.com/kiln/sandbox"
)

func TestStatuses(t *testing.T) {
	checkAll(t, map[string]example{
		"nothing to judge": {bash("echo hi", ``), want{"status": "ok", "verdict": nil, "message": nil, "exit_code": 0, "stdout": "hi\n", "backend": "gvisor", "image": has("base@sha256:")}},
		"right":            {bash("echo 3", `"expected_stdout": "3"`), want{"verdict": "passed"}},
		"silent":           {bash(":", `"expected_stdout": "3"`), want{"status": "ok", "verdict": "failed", "stdout": ""}},
		"expects silence":  {bash("echo 3", `"expected_stdout": ""`), want{"verdict": "failed"}},
		"right then dies":  {bash("echo 3; exit 2", `"expected_stdout": "3"`), want{"status": "runtime_error", "verdict": "failed", "exit_code": 2}},
		"exit 137":         {python("raise SystemExit(137)", ``), want{"status": "runtime_error", "exit_code": 137, "signal": nil}},
		"own SIGKILL":      {bash("kill -9 $$", ``), want{"status": "runtime_error", "exit_code": nil, "signal": "SIGKILL"}},
		"segfault":         {python("import ctypes; ctypes.string_at(0)", ``), want{"status": "runtime_error", "signal": "SIGSEGV"}},
		"no such command":  {jobs.Job{Command: []string{"nope"}}, want{"status": "runtime_error", "exit_code": 127, "message": has("nope: command not found")}},

		"cpu":          {python("while True: pass", `"limits": {"cpu_seconds": 0.3}`), want{"status": "timeout", "message": has("cpu_seconds")}},
		"memory":       {python("x = b'x' * (300 << 20)", `"limits": {"memory_mb": 64}`), want{"status": "memory_limit"}},
		"memory file":  {bash("head -c 300M /dev/zero >big", `"limits": {"memory_mb": 64}`), want{"status": "memory_limit"}},
		"disk":         {bash("head -c 3M /dev/zero >/tmp/big", `"limits": {"disk_mb": 2}`), want{"status": "runtime_error", "stderr": has("No space left")}},
		"output":       {bash("echo 12345", `"limits": {"output_bytes": 5}`), want{"status": "output_limit", "stdout": "12345", "truncated": true}},
		"stderr flood": {bash("yes >&2", `"limits": {"output_bytes": 4}`), want{"status": "output_limit", "stderr": "y\ny\n"}},
		"pids":         {python("import threading, time\nfor _ in range(20): threading.Thread(target=time.sleep, args=(1000,), daemon=True).start()", `"limits": {"pids": 4}`), want{"status": "runtime_error", "stderr": has("can't start new thread")}},
		"one pid":      {python("import numpy; print(numpy.eye(200).dot(numpy.eye(200)).sum())", `"limits": {"pids": 1}`), want{"status": "ok", "stdout": "200.0\n"}},
		"least memory": {python("print(1)", `"limits": {"memory_mb": 16}`), want{"status": "ok"}},

		"NUL":       {bash(`printf 'x\0y'`, ``), want{"stdout": "x\x00y", "stdout_base64": nil}},
		"not UTF-8": {bash(`printf 'a\377' >&2`, ``), want{"stderr": "a\uFFFD", "stderr_base64": "Yf8="}},
		"split":     {bash(`printf '\342\202'; sleep 0.1; printf '\254'`, ``), want{"stdout": "€", "stdout_base64": nil}},
		"long":      {python("print('ab' * 400000)", `"expected_stdout": "`+strings.Repeat("ab", 400000)+`"`), want{"verdict": "passed", "truncated": false}},

		"inputs":     {bash(`echo "$1|$2|$V|$(cat)|$(cat d/f)"`, `"args": ["a b", "$(id)"], "env": {"V": "v"}, "stdin": {"base64": "aW4="}, "files": {"d/f": "f"}`), want{"stdout": "a b|$(id)|v|in|f\n"}},
		"own script": {jobs.Job{Command: []string{"./s"}, Files: map[string]jobs.Content{"s": *jobs.Text("#!/bin/sh\npwd")}}, want{"stdout": "/work\n"}},
		"a home":     {python("import getpass, pathlib; (pathlib.Path.home() / 'é').write_text('é'); print(getpass.getuser())", ``), want{"stdout": "sandbox\n"}},
		"pool":       {python("import multiprocessing as m\nif __name__ == '__main__': print(m.get_context('spawn').Pool(2).map(abs, [-1]))", ``), want{"stdout": "[1]\n"}},
		"too many files": {
			jobs.Job{Command: []string{"true"}, Files: map[string]jobs.Content{"big": {Data: make([]byte, 2<<20)}}, Limits: jobs.Limits{DiskMB: 1}},
			want{"status": "setup_error", "message": has(`"big"`)},
		},
		"no space for the code": {
			jobs.Job{Language: "bash", Code: jobs.Text("true"), Files: map[string]jobs.Content{"big": {Data: make([]byte, 1<<20)}}, Limits: jobs.Limits{DiskMB: 1}},
			want{"status": "setup_error", "message": has("main.sh: no space left")},
		},
		"stdin is a file": {python("import os; print(os.read(0, os.fstat(0).st_size))", `"stdin": "in"`), want{"stdout": "b'in'\n"}},
		"workdir":         {bash("echo more >>os-release; pwd", `"workdir": "/usr/lib", "writable": ["/usr/lib"]`), want{"stdout": "/usr/lib\n"}},
		"missing workdir": {bash("pwd", `"workdir": "/testbed", "writable": ["/testbed"]`), want{"status": "setup_error", "message": has("/testbed")}},

		"output none":   {bash("echo 3", `"expected_stdout": "3", "output": "none"`), want{"verdict": "passed", "stdout": ""}},
		"output failed": {bash("echo 4", `"expected_stdout": "3", "output": "failed"`), want{"verdict": "failed", "stdout": "4\n"}},
	})
}

func TestCollect(t *testing.T) {
	got := run(t, bash("mkdir out; printf abc >out/a.txt; ln -s /etc/passwd out/b.txt; touch c.txt; exit 1", `"collect": ["./out/*.txt"]`))
	want{
		"artifacts.0.path": "out/a.txt", "artifacts.0.size": 3, "artifacts.1": nil,
		"artifacts.0.sha256": "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad",
	}.check(t, got.Outcome)
	if len(got.Artifacts) != 1 || string(got.Artifacts[0]) != "abc" {
		t.Errorf("artifacts hold %q", got.Artifacts)
	}

	sparse := run(t, bash("truncate -s 10G huge; echo >small", `"collect": ["huge", "small"]`))
	want{"status": "ok", "artifacts.0.path": "small", "truncated": true}.check(t, sparse.Outcome)
}

func TestAuditTrail(t *testing.T) {
	events := run(t, bash("sleep 1000", `"limits": {"wall_seconds": 0.2, "memory_mb": 77}`)).Events
	if len(events) != 3 || events[0].Detail["memory_mb"] != int64(77) || events[2].Detail["reason"] != "wall_limit" ||
		!slices.Equal(events[1].Detail["argv"].([]string), []string{"bash", "main.sh"}) {
		t.Errorf("events: %+v", events)
	}
}

func TestCancelKeepsTheOutputAndGivesNoStatus(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	running := task(t, bash("echo so far; sleep 1000", ``))
	running.Follow = func(sandbox.Stream, []byte) { cancel() }
	got, err := shared.base.Run(ctx, running)
	if !errors.Is(err, context.Canceled) {
		t.Fatalf("error: %v", err)
	}
	want{"status": "", "verdict": nil, "stdout": "so far\n"}.check(t, got.Outcome)
}

func TestProbe(t *testing.T) {
	task(t, bash("", ``))
	if err := shared.base.Probe(t.Context(), "base"); err != nil {
		t.Error(err)
	}
	if err := shared.base.Probe(t.Context(), "no-such-image"); err == nil {
		t.Error("an image that does not exist passed")
	}
}
