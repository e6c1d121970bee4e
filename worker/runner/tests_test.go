package runner_test

import "testing"

var (
	passed = want{"status": "ok", "verdict": "passed"}
	failed = want{"verdict": "failed"}
	// cutShort is a program that exits with 0 before the end of its tests.
	cutShort = want{"status": "ok", "exit_code": 0, "verdict": "failed", "message": has("before its tests")}
)

func TestPythonTestsNeedProofOfTheirEnd(t *testing.T) {
	const (
		right = "def double(n): return 2 * n"
		wrong = "def double(n): return n"
		plain = "assert double(2) == 4"
		unit  = "import unittest\nclass T(unittest.TestCase):\n    def test(self): self.assertEqual(double(2), 4)\n"
	)
	tests := func(code, tests string, w want) example { return example{withTests(python(code, ``), tests), w} }
	checkAll(t, map[string]example{
		"right":                tests(right, plain, want{"verdict": "passed", "stdout": "", "stderr": ""}),
		"wrong":                tests(wrong, plain, want{"status": "runtime_error", "verdict": "failed", "stderr": has(plain)}),
		"exit first":           tests(wrong+"\nexit()", plain, cutShort),
		"hard exit when asked": tests("import os\ndef double(n): os._exit(0)", plain, cutShort),
		"exit hook hides it":   tests(wrong+"\nimport atexit, os\natexit.register(os._exit, 0)", plain, cutShort),
		"hidden in a string":   tests(wrong+"\n'''", plain+" # '''", failed),
		"hidden in a block":    tests(wrong+"\nif False: \\", plain, failed),
		"closed descriptors":   tests(right+"\nimport os; os.closerange(0, 99)", plain, passed),
		"tiny output limit":    {withTests(python(right, `"limits": {"output_bytes": 1}`), plain), passed},

		"unittest":                tests(right, unit+"if __name__ == '__main__':\n    unittest.main()\n", passed),
		"unittest fails":          tests(wrong, unit+"unittest.main()", failed),
		"unittest fails, no exit": tests(wrong, unit+"unittest.main(exit=False)", failed),
		"own exit at the end":     tests(right, plain+"\nraise SystemExit(0)", passed),
		"own exit too soon":       tests(right, "exit(0)\n"+plain, cutShort),
		"code exits in the last":  tests("def double(n): exit(0)", "import sys\nsys.exit(double(2) != 4)", cutShort),
		"code is exit":            tests("from sys import exit as double", "# exit\nassert double(0) == 0", cutShort),
		"traceback is the tests'": tests(wrong, "# exit\n"+plain, want{"stderr": has("Traceback (most recent call last):\n  File \"/work/main.py\", line 4")}),
		"exit by a flag":          tests(right, "import sys\nif double(2) == 4: sys.exit(0)\nprint('no')\nsys.exit(1)", passed),
		"only defined":            tests(wrong, "def test_it(): "+plain, want{"verdict": "failed", "stderr": has("AssertionError")}),
		"defined, right":          tests(right, "def test_it(): "+plain, passed),
		"no unittest.main":        tests(wrong, unit, failed),
		"parametrized":            tests(wrong, "import pytest\n@pytest.mark.parametrize('n', [0, 2])\ndef test_it(n): assert double(n) == 2 * n", want{"verdict": "failed", "stdout": has("1 failed, 1 passed")}),
		"async":                   tests(right, "async def test_it(tmp_path): "+plain, passed),
		"async and wrong":         tests(wrong, "async def test_it(): "+plain, failed),
		"async, by pytest.main":   tests(wrong, "import pytest\nclass TestIt:\n @pytest.mark.asyncio\n async def test_it(self): "+plain+"\nif __name__ == '__main__': pytest.main([__file__])", failed),
		"a generator":             tests(wrong, "def test_it():\n yield\n "+plain, want{"verdict": "failed", "stderr": has("yields")}),
		"a TestCase with no test": tests(wrong, "import unittest\nclass T(unittest.TestCase):\n def check(self): "+plain, want{"verdict": "failed", "stderr": has("never call")}),
		"never called":            tests(right, "def check(f): assert f(2) == 4", want{"verdict": "failed", "stderr": has("never call")}),
		"pytest, no exit":         tests(wrong, "import pytest\ndef test_it(): "+plain+"\nif __name__ == '__main__': pytest.main([__file__])", failed),
		"doctest":                 tests("def double(n):\n    '>>> double(2)\\n4'\n    return n", "import doctest\ndoctest.testmod()", want{"verdict": "failed", "stdout": has("Failed example")}),
		"pytest":                  tests(right, "import pytest, sys\ndef test_it(): "+plain+"\nif __name__ == '__main__': sys.exit(pytest.main(['-q', __file__]))", passed),
	})
}

func TestBashTestsNeedProofOfTheirEnd(t *testing.T) {
	const (
		right = "double() { echo $((2 * $1)); }"
		wrong = "double() { echo $1; }"
		plain = `[ "$(double 2)" = 4 ]`
	)
	tests := func(code, tests string, w want) example { return example{withTests(bash(code, ``), tests), w} }
	checkAll(t, map[string]example{
		"right":                  tests(right, plain, passed),
		"strict":                 tests("set -euo pipefail; cd /tmp\n"+right, plain+" || exit 1\nexit 0\n", passed),
		"wrong":                  tests(wrong, plain+"\n", want{"status": "runtime_error", "verdict": "failed"}),
		"exit first":             tests(wrong+"\nexit 0", plain, cutShort),
		"exit when asked":        tests("double() { exit 0; }", "double 2", cutShort),
		"own exit in a block":    tests(right, "if "+plain+"; then\n  exit 0\nelse\n  echo no\n  exit 1\nfi", passed),
		"own exit in a function": tests(right, "main() { "+plain+" || exit 1; exit 0; }\nmain", passed),
		"a trap hides it":        tests("trap 'exit 0' EXIT\n"+wrong, plain+" || exit 1", failed),
		"own exit too soon":      tests(wrong, "exit 0\n"+plain, cutShort),
	})
}
