package runner_test

import (
	"slices"
	"strings"
	"testing"

	"example.com/kiln/jobs"
	"example.com/kiln/sandbox"
	"example.com/kiln/worker/runner"
)

func startedWarm(run runner.Run) bool {
	return slices.ContainsFunc(run.Events, func(e jobs.AuditEvent) bool { return e.Kind == jobs.AuditSandbox && e.Detail["warm"] == true })
}

func runOnWarmRunner(t *testing.T, job jobs.Job) runner.Run {
	t.Helper()
	resolved := task(t, job) // This starts the runner.
	return runOn(t, shared.warm, resolved)
}

// runWarm repeats a job until it is given a restored interpreter.
func runWarm(t *testing.T, job jobs.Job) jobs.Outcome {
	t.Helper()
	resolved := task(t, job)
	return runWarmOn(t, shared.warm, resolved)
}

// runForked is runWarm for an interpreter that a container's zygote has forked.
func runForked(t *testing.T, job jobs.Job) jobs.Outcome {
	t.Helper()
	resolved := task(t, job)
	return runWarmOn(t, shared.containers, resolved)
}

func runWarmOn(t *testing.T, r *runner.Runner, resolved runner.Task) jobs.Outcome {
	t.Helper()
	for range 20 * sandbox.TemplateAfter {
		if got := runOn(t, r, resolved); startedWarm(got) {
			return got.Outcome
		}
	}
	t.Fatal("the job never started warm")
	return jobs.Outcome{}
}

// runWarmedUp runs a job in a spare whose interpreter has warmed up. runWarm must have run the job before.
func runWarmedUp(t *testing.T, job jobs.Job) jobs.Outcome {
	t.Helper()
	resolved := task(t, job)
	// The pool may still have spares that were started before the snapshot existed.
	for range runnerSlots + 1 {
		got, warmedUp, err := shared.warm.RunOnReadySpare(t.Context(), resolved)
		if err != nil {
			t.Fatal(err)
		}
		if !startedWarm(got) {
			continue
		}
		if !warmedUp {
			t.Error("the spare's interpreter did not warm up while it waited")
		}
		return got.Outcome
	}
	t.Fatal("no spare had a restored interpreter")
	return jobs.Outcome{}
}

func TestARestoredPythonIsPython3MainPy(t *testing.T) {
	t.Parallel()
	for name, job := range map[string]jobs.Job{
		"identity": python(`import sys, os
print(__name__, __file__, __spec__, type(__loader__), sorted(globals()), sys.argv, sys.orig_argv, sys.path, sys.flags)
print(sorted(os.environ.items()), os.getcwd(), os.umask(0), sorted(os.listdir('/proc/self/fd')), os.listdir('.'), hash('a'))
print(sorted(sys.modules), sys._getframe().f_back, os.getpid() == os.getsid(0), flush=True)
os.system('env | sort')`, ``),
		"streams":         python("import sys\nfor s in sys.stdin, sys.stdout, sys.stderr: print(s, s.line_buffering, s.errors, s.seekable())\nprint(open('/dev/stdin').read())", `"stdin": "in"`),
		"traceback":       python("import json\ndef f(): json.loads('{')\nf()", ``),
		"syntax":          python("print(", ``),
		"recursion":       python("def f(n):\n    try: return f(n + 1)\n    except RecursionError: return n\nprint(f(0))", ``),
		"exit hooks":      python("import atexit, threading, time\nclass D:\n    def __del__(self): print('del')\nd = D()\natexit.register(print, 'hook')\nthreading.Thread(target=lambda: (time.sleep(0.1), print('thread'))).start()\nraise SystemExit('why')", ``),
		"unflushed":       python("import typing\nclass N:\n    def f(self): pass\ntyping.Optional[N]\nout = open('/dev/stdout', 'w')\nout.write('kept')", ``),
		"exit code":       python("print('out', end=''); raise SystemExit(3)", ``),
		"closed":          python("import sys; print('out'); sys.stdout.close()", ``),
		"generator":       python("def g():\n    try: yield\n    finally: print('closed')\nx = g(); next(x)", ``),
		"C's buffer":      python("import ctypes; ctypes.CDLL(None).printf(b'from C')", ``),
		"signals":         python("import os, signal\nprint([signal.getsignal(s) for s in (2, 13, 17)], flush=True)\nos.kill(os.getpid(), 2)", ``),
		"own module":      python("import json, heapq\nprint(heapq.MINE)", `"files": {"heapq.py": "MINE = 1"}`),
		"own depend":      python("import random", `"files": {"bisect.py": "raise ValueError('mine')"}`),
		"own package":     python("import sys\nsys.path.insert(0, 'lib')\nimport typing, json\nprint(json.MINE)", `"files": {"lib/json/__init__.py": "MINE = 1"}`),
		"written":         python("import re\nopen('string.py', 'w').write('MINE = 1')\nimport importlib; importlib.invalidate_caches()\nimport string\nprint(string.MINE)", ``),
		"reimport":        python("import importlib.util, sys\nprint(importlib.util.find_spec('json').origin, 'json' in sys.modules)\nimport json as a\nprint(a.__spec__.origin, type(a.__spec__.loader), importlib.reload(a) is a)\ndel sys.modules['json']\nimport json as b\nprint(a is b)", ``),
		"submodule":       python("import collections.abc, dataclasses, pickle, typing, json.decoder\nfrom re import compile\nprint(pickle.loads(pickle.dumps(collections.Counter('aa'))), typing.List[int], json.decoder.JSONDecoder, isinstance([], collections.abc.Sized))", ``),
		"locale and zone": python("import locale, os, time\nprint(locale.setlocale(locale.LC_ALL), locale.setlocale(locale.LC_ALL, 'en_US.UTF-8'), locale.currency(1))\nos.environ['TZ'] = 'US/Eastern'\ntime.tzset()\nprint(time.ctime(0))", ``),
		"children":        python("import multiprocessing as m\ndef f(n): return n, __name__\nif __name__ == '__main__':\n    for way in 'fork', 'spawn', 'forkserver':\n        with m.get_context(way).Pool(1) as pool: print(pool.map(f, [1]), flush=True)", ``),
		"exec":            python("import os, sys\nos.execv(sys.executable, [sys.executable, '-c', 'import sys; print(sys.path)'])", ``),
		"stack limit":     python("import resource as r\nlimit = r.getrlimit(r.RLIMIT_STACK)\nr.setrlimit(r.RLIMIT_STACK, (limit[1], limit[1]))\nprint(limit, r.getrlimit(r.RLIMIT_STACK))", ``),
		"long output":     python("import os, sys\nprint('x' * 2**20, flush=True)\nprint('y' * 2**20, file=sys.stderr)\nos._exit(0)", ``),
		"numpy":           python("import sys\nprint('numpy' in sys.modules)\nimport numpy.linalg, numpy.testing\nimport numpy as np\nprint(np.linalg.det(np.eye(3)), np.float64(1) / 0)", ``),
	} {
		t.Run(name, func(t *testing.T) {
			warms := []jobs.Outcome{runWarm(t, job)}
			if name == "identity" || name == "streams" || name == "exit hooks" {
				warms = append(warms, runWarmedUp(t, job))
			}
			files := map[string]jobs.Content{"main.py": *job.Code}
			for path, content := range job.Files {
				files[path] = content
			}
			// Only a command gets NODE_OPTIONS, since it may start Node.
			command := jobs.Job{Language: "python", Command: []string{"env", "-u", "NODE_OPTIONS", "python3", "main.py"}, Files: files, Stdin: job.Stdin}
			expectSameOutput(t, run(t, command).Outcome, warms...)
			expectSameOutput(t, runOn(t, shared.containers, task(t, command)).Outcome, runForked(t, job))
		})
	}
}

func expectSameOutput(t *testing.T, cold jobs.Outcome, warms ...jobs.Outcome) {
	t.Helper()
	if cold.Stdout+cold.Stderr == "" {
		t.Fatal("nothing to compare")
	}
	for _, warm := range warms {
		if warm.Stdout != cold.Stdout || warm.Stderr != cold.Stderr || warm.Message != cold.Message {
			t.Errorf("warm on %s: %s\n%.5000s%.5000s\ncold: %s\n%.5000s%.5000s", warm.Backend, warm.Message, warm.Stdout, warm.Stderr, cold.Message, cold.Stdout, cold.Stderr)
		}
	}
}

func TestEveryCaseFindsTheModulesOfANewPython(t *testing.T) {
	job := python("import sys; print(sorted(sys.modules))", ``)
	once := run(t, job).Outcome.Stdout
	job.Cases = &jobs.Cases{List: make([]jobs.Case, 3)}
	for i, c := range runWarm(t, job).Cases {
		if c.Stdout != once || once == "" {
			t.Errorf("case %d has %s, and a job alone %s", i, c.Stdout, once)
		}
	}
}

func TestClonesDrawDifferentRandomNumbers(t *testing.T) {
	job := python(`import numpy, os, random, secrets, tempfile, uuid
print(random.random(), numpy.random.rand(), numpy.random.default_rng().random(), uuid.uuid4(), os.urandom(16).hex(), secrets.token_hex(), tempfile.mktemp())`, ``)
	twice := job
	twice.Cases = &jobs.Cases{List: make([]jobs.Case, 2)}
	forked := runWarm(t, twice).Cases

	drawn := strings.Fields(runWarm(t, job).Stdout + runWarm(t, job).Stdout + runForked(t, job).Stdout + runForked(t, job).Stdout + forked[0].Stdout + forked[1].Stdout)
	slices.Sort(drawn)
	if len(slices.Compact(drawn)) != 6*7 {
		t.Errorf("repeats or gaps among %q", drawn)
	}
}

func TestAZygoteMayHaveLoadedALibraryWithThreads(t *testing.T) {
	job := python("import numpy; print((numpy.ones((600, 600)) @ numpy.ones((600, 600)))[0, 0])", `"limits": {"cpus": 2}`)
	want{"stdout": "600.0\n"}.check(t, runForked(t, job))
}

func TestAJobWithASharedSettingStartsWarm(t *testing.T) {
	const code = "import sys; print(sys.get_int_max_str_digits())"
	want{"stdout": "0\n"}.check(t, runWarm(t, python(code, `"env": {"PYTHONINTMAXSTRDIGITS": "0"}`)))
	want{"stdout": "4300\n"}.check(t, runWarm(t, python(code, ``)))
}

func TestAJobWithItsOwnEnvironmentStartsCold(t *testing.T) {
	runWarm(t, python("", ``))
	for range sandbox.TemplateAfter + 1 {
		got := runOnWarmRunner(t, python("import sys, time; print(sys.flags.hash_randomization, time.tzname[0])", `"env": {"PYTHONHASHSEED": "7", "TZ": "XYZ+3"}`))
		if startedWarm(got) || got.Outcome.Stdout != "1 XYZ\n" {
			t.Fatalf("warm: %t, stdout: %q", startedWarm(got), got.Outcome.Stdout)
		}
	}
}
