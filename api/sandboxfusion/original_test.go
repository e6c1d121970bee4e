package sandboxfusion

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"syscall"
	"testing"

	"github.com/go-json-experiment/json"

	"example.com/kiln/cmd/kiln/kilntest"
	"example.com/kiln/jobs"
)

func TestSandboxFusionsVerdicts(t *testing.T) {
	stack := kilntest.Up(t)
	runCode := func(t *testing.T, request map[string]any) (reply response) {
		t.Helper()
		status, answer := post(t.Context(), t, stack.Vars["KILN_URL"]+"/sandboxfusion/"+stack.Vars["KILN_TOKEN"]+"/run_code", string(must(json.Marshal(request))))
		if status != http.StatusOK {
			line, _ := answer.ReadString('\n')
			t.Fatalf("%d %s", status, line)
		}
		must(0, json.UnmarshalRead(answer, &reply))
		return reply
	}
	const deep = "import functools, sys, concurrent.futures as c\nsys.setrecursionlimit(10**6)\n@functools.cache\ndef f(n): return n and 1 + f(n - 1)\n" +
		"f(50000)\nf.cache_clear()\nc.ThreadPoolExecutor().submit(f, 20000).result()\n"
	for name, c := range map[string]struct {
		language, code string
		files          map[string][]byte
		want           string
	}{
		"recursion":           {"python", deep, nil, "Success"},
		"recursion in a file": {"python", "exec(open('code.py').read())", map[string][]byte{"code.py": []byte(deep)}, "Success"},
		"recursion limit":     {"python", "import sys\nsys.setrecursionlimit(50)\ndef f(n): return n and f(n - 1)\nf(99)", nil, "Failed"},
		"C++17":               {"cpp", "#include <iostream>\nuint64_t concept, linux; int f() { concept = 1; }\nint main() { f(); }", nil, "Success"},
		"Rust overflows":      {"rust", `fn main() { println!("{}", std::env::args().count() - 2); }`, nil, "Failed"},
		"Rust 2015":           {"rust", "fn main() { let dyn = 1; let _ = dyn; }", nil, "Success"},
		"Java asserts":        {"java", "class Main { public static void main(String[] args) { assert false; } }", nil, "Failed"},
		"Go skips":            {"go_test", "package a\nimport \"testing\"\nfunc TestA(t *testing.T) { t.Skip() }", nil, "Success"},
		// tinker-cookbook sends a problem's tests as one file.
		"large file": {"python", "import os\nassert os.path.getsize('tests') == 50 << 20", map[string][]byte{"tests": bytes.Repeat([]byte("12345\n"), 9<<20)[:50<<20]}, "Success"},
	} {
		t.Run(name, func(t *testing.T) {
			// The timeouts are above the maximums, as tinker-cookbook's is for a problem with many tests.
			reply := runCode(t, map[string]any{"language": c.language, "code": c.code, "files": c.files, "run_timeout": 7000, "compile_timeout": 7000})
			if reply.Status != c.want || reply.RunResult == nil {
				t.Errorf("%s: %+v, then %+v", reply.Status, reply.CompileResult, reply.RunResult)
			}
		})
	}

	t.Run("one file under many names", func(t *testing.T) {
		reply := runCode(t, map[string]any{"language": "bash", "code": "head -c 33M /dev/zero >a", "run_timeout": 300, "fetch_files": []string{"a", "a", "./a", "././a"}})
		if len(reply.Files) != 1 || len(reply.Files["a"]) != 33<<20 || reply.Message == "" {
			t.Errorf("%d files, and the message %q", len(reply.Files), reply.Message)
		}
	})
}

func TestOnlyATransientFaultIsWorthAnotherTry(t *testing.T) {
	c := &call{handler: &handler{Config: Config{Log: slog.New(slog.DiscardHandler)}}}
	for err, want := range map[error]int{
		errors.New("a bug"): 500, syscall.ENOSPC: 504, errBusy: 504, context.Canceled: 504, &jobs.Problem{Status: 503}: 504, errTooLarge: 413,
	} {
		if got := c.problemOf(err).Status; got != want {
			t.Errorf("%v: %d", err, got)
		}
	}
}
