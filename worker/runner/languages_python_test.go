package runner_test

import "testing"

func TestPythonRecursion(t *testing.T) {
	const (
		plain  = "def f(n): return n and 1 + f(n - 1)\n"
		cached = "@functools.lru_cache(None)\n" + plain
		start  = "import concurrent.futures, functools, sys\nsys.setrecursionlimit(10**6)\n"
		thread = "def in_thread(n): return concurrent.futures.ThreadPoolExecutor().submit(f, n).result()"
	)
	calls := func(code, entryPoint, depth string, w want) example {
		return example{python(start+code+thread, `"entry_point": "`+entryPoint+`", "cases": [{"call": [`+depth+`], "expected": `+depth+`}]`), w}
	}
	checkAll(t, map[string]example{
		"as deep as the code allows": calls(plain, "f", "200000", passed),
		"in a thread too":            calls(plain, "in_thread", "200000", passed),
		"under tests too":            testsIn("python")(start+plain, "assert f(200000) == 200000", passed),
		"through C":                  calls(cached, "f", "3000", passed),
		"past Python's own bound":    calls(cached, "in_thread", "4000", want{"status": "runtime_error", "cases.0.stderr": has("RecursionError")}),
	})
}
