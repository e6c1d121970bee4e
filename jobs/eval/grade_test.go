package eval

import (
	"testing"

	"github.com/go-json-experiment/json"

	"example.com/kiln/jobs"
)

func resultOf(t *testing.T, text string) *jobs.Result {
	t.Helper()
	var result jobs.Result
	if err := json.Unmarshal([]byte(text), &result); err != nil {
		t.Fatal(err)
	}
	return &result
}

func TestShare(t *testing.T) {
	for result, want := range map[string]float64{
		`{"verdict": "passed"}`:                                       1,
		`{"verdict": "failed"}`:                                       0,
		`{"cases_passed": 1, "cases_total": 4}`:                       0.25,
		`{"score": 3, "groups": [{"weight": 3}, {"weight": 1}]}`:      0.75,
		`{"stdout": "\nkiln-tally T 4 4\n\nkiln-tally T 1 2\n"}`:      0.5,
		`{"stdout": "\nkiln-tally T 4 4\n", "verdict": "failed"}`:     0.75,
		`{"stdout": "\nkiln-tally guess 3 4\n", "verdict": "failed"}`: 0,
		`{"stdout": "\nkiln-tally T NaN 4\n"}`:                        0,
		`{"stdout": "\nkiln-tally T Inf Inf\n"}`:                      0,
		`{"stdout": "\nkiln-tally T 1e17 1e17\n"}`:                    0,
		`{"stdout": "\nkiln-tally T 0 0\n"}`:                          0,
	} {
		if got := Share(resultOf(t, result), "T"); got != want {
			t.Errorf("%s: got %v, want %v", result, got, want)
		}
	}
	if failed := resultOf(t, `{"stdout": "\nkiln-base T\n"}`); !PassedBase(failed, "T") || PassedBase(failed, "U") {
		t.Error("the base tests do not go by the token")
	}
}

func TestWhyAndCause(t *testing.T) {
	source := func() string { return "class Main {\n  assert(f() == 2);\n}" }
	for _, c := range []struct{ stderr, why, cause, module string }{
		{"Traceback:\nAssertionError\nAssertionError: assert f() == 2: expected 2, got 1\n", "AssertionError: assert f() == 2: expected 2, got 1", "wrong_answer", ""},
		{"Traceback:\nKeyError: 'expected'\n", "KeyError: 'expected'", "KeyError", ""},
		{"ModuleNotFoundError: No module named 'a.b'\n", "ModuleNotFoundError: No module named 'a.b'", "missing_module", "a"},
		{"FAIL: test_a (T.test_a)\nTraceback:\nAssertionError: 1 != 2\n\nFAILED (errors=1)", "test_a AssertionError: 1 != 2", "wrong_answer", ""},
		{"Exception in thread \"main\" java.lang.AssertionError\n\tat P.main(Main.java:2)\n\tat Kiln.main(Kiln.java:9)",
			"AssertionError at: assert(f() == 2);", "wrong_answer", ""},
		{"thread 'all' panicked at a.rs:1:1:\nassertion failed\n  left: 1\n right: 2\nnote", "assertion failed left: 1 right: 2", "wrong_answer", ""},
		{"Error in test() : \n  f() == 2 is not TRUE\nExecution halted\n", "Error in test() : f() == 2 is not TRUE", "wrong_answer", ""},
		{"FAILURE\nactual:     1\nexpected:   2\n", "actual: 1 expected: 2", "wrong_answer", ""},
		{"1) test\nmain.lua:3: expected: 2, actual: 1\nRan 1 tests", "expected: 2, actual: 1", "wrong_answer", ""},
		{"Segmentation fault\n", "Segmentation fault", "runtime_error", ""},
	} {
		result := resultOf(t, `{"status": "runtime_error"}`)
		result.Stderr = c.stderr
		why := Why(result, source)
		if cause, module := Cause(result.Status, why); why != c.why || cause != c.cause || module != c.module {
			t.Errorf("%q: %q, %s, %s", c.stderr, why, cause, module)
		}
	}
	for text, want := range map[string][2]string{
		`{"status": "compile_error", "compile_output": "In f:\nerror: one\nerror: two"}`:                             {"error: one", "compile_error"},
		`{"status": "ok", "message": "It exited before the end."}`:                                                   {"It exited before the end.", "early_exit"},
		`{"status": "ok", "message": "Case 1 differs."}`:                                                             {"Case 1 differs.", "wrong_answer"},
		`{"status": "runtime_error", "cases": [{"status": "ok"}, {"status": "runtime_error", "stderr": "OSError"}]}`: {"OSError", "OSError"},
	} {
		result := resultOf(t, text)
		why := Why(result, nil)
		if cause, _ := Cause(result.Status, why); [2]string{why, cause} != want {
			t.Errorf("%s: %q, %s", text, why, cause)
		}
	}
}
