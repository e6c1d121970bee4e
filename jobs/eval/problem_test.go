package eval

import (
	"errors"
	"strings"
	"testing"

	"example.com/kiln/jobs"
)

// problemOf reads a record, in which ´ stands for a backtick.
func problemOf(t *testing.T, record string, options Options) *Problem {
	t.Helper()
	p, err := ParseProblem([]byte(ticks(record)), 7, options, anyProblem)
	if err != nil {
		t.Fatalf("%s: %v", record, err)
	}
	return p
}

const (
	appsProblem     = `{"problem_id": 3, "input_output": "{\"inputs\": [\"1\\n\"], \"outputs\": [\"2\\n\"]}", "solutions": "[\"print(2)\"]"}`
	contestProblem  = `{"name": "1_A. Twice", "public_tests": {"input": ["1"], "output": ["2"]}}`
	cruxProblem     = `{"id": "sample_1", "code": "def f(x): return x * 2", "input": "'a'", "output": "'aa'"}`
	evalPlusProblem = `{"task_id": "Mbpp/9", "prompt": "", "entry_point": "f", "canonical_solution": "f = abs", "base_input": [[1]], "plus_input": {}}`
	bigProblem      = `{"task_id": "B/1", "complete_prompt": "def task_func():\n  'Doc.'\n", "code_prompt": "import re\ndef task_func():\n",
		"canonical_solution": "  return 1", "test": "class TestCases(unittest.TestCase): pass"}`
)

func TestEachSetIsToldByItsFields(t *testing.T) {
	for _, c := range []struct{ record, set, id, language, image, reference string }{
		{appsProblem, "APPS", "3", "python", "", "print(2)"},
		{`{"input_output": {"inputs": ["1"], "outputs": ["2"]}, "name": "no id", "solutions": ["x"]}`, "APPS", "7", "python", "", "x"},
		{`{"name": "A", "private_tests": [{"input": "1", "output": "2"}], "solutions": {"language": [0, 2], "solution": ["unknown", "new"]}}`,
			"CodeContests", "A", "cpp", "", "new"},
		{bigProblem, "BigCodeBench", "B/1", "python", "science", "def task_func():\n  'Doc.'\n  return 1"},
		{`{"name": "M_1", "language": "rb", "prompt": "def f\n", "tests": "t", "gpt_solution": "´´´ruby\ndef f\n  1\nend\n´´´"}`,
			"MultiPL-E", "M_1", "ruby", "", "def f\n  1\nend\n"},
		{cruxProblem, "CRUXEval", "sample_1", "python", "", "def f(x): return x * 2\nassert 'aa' == f('a')"},
		{`{"task_id": "G/1", "language": "go", "prompt": "func f() {\n", "entry_point": "f", "test": "func main() {}", "canonical_solution": "}"}`,
			"MBXP", "G/1", "go", "", "func f() {\n}"},
		{`{"task_id": "S/1", "language": "typescript", "prompt": "const f = () => {\n", "entry_point": "f", "test": "f()", "canonical_solution": "}"}`,
			"MBXP", "S/1", "typescript", "", "const f = () => {\n}"},
		{evalPlusProblem, "EvalPlus", "Mbpp/9", "python", "", "f = abs"},
	} {
		options := Options{References: true, Predict: PredictInput}
		p := problemOf(t, c.record, options)
		if p.Set != c.set || p.ID != c.id || len(p.References) != 1 || p.HasBase != (c.set == "EvalPlus") {
			t.Errorf("%s: read as %s's task %s, with %d references", c.record, p.Set, p.ID, len(p.References))
			continue
		}
		if got := p.Prepare(&p.References[0], options); got.Program != c.reference || got.Job.Language != c.language || got.Job.Image != c.image {
			t.Errorf("%s: %q in %s on %q", c.record, got.Program, got.Job.Language, got.Job.Image)
		}
	}
}

func TestARecordThatCannotBeScoredIsRefused(t *testing.T) {
	for record, want := range map[string]string{
		`{"problem_id": 1, "question": "q", "starter_code": ""}`:                      "the nearest is APPS, for which it lacks input_output",
		`{"id": "s", "code": "c", "input": "1"}`:                                      "the nearest is CRUXEval, for which it lacks output",
		`{"name": "n", "prompt": "p", "tests": "t", "stop_tokens": []}`:               "the nearest is MultiPL-E, for which it lacks language",
		`{"complete_prompt": "p", "libs": "[]"}`:                                      "the nearest is BigCodeBench, for which it lacks test",
		`{"description": "d", "cf_rating": 0}`:                                        "public_tests or private_tests or generated_tests",
		`{"prompt": "", "test": "assert f()", "entry_point": "f", "plus_input": [1]}`: "the nearest is EvalPlus, for which it lacks base_input, canonical_solution",
		`{"colour": "red"}`:                                        "no tests in any format",
		`{"inputs": ["1"], "outputs": []}`:                         "1 inputs, but 0 outputs",
		`{"public_tests": {"input": ["1", "2"], "output": ["1"]}}`: "public_tests: test 2 needs an input and an output",
		`{"language": "jl", "prompt": "p", "tests": "t"}`:          `cannot test "jl"`,
		cruxProblem: ErrNoPrediction.Error(),
	} {
		if _, err := ParseProblem([]byte(record), 0, Options{}, anyProblem); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", record, err, want)
		}
	}
	for _, record := range []string{
		`{"input_output": ""}`, `{"public_tests": []}`, `{"code_prompt": "p", "test": "x"}`, `{"language": "lua", "prompt": "p", "tests": " "}`,
		strings.Replace(evalPlusProblem, "[[1]]", "[]", 1),
	} {
		if p, err := ParseProblem([]byte(record), 4, Options{}, anyProblem); !errors.Is(err, ErrNoTests) || p.ID == "" {
			t.Errorf("%s: %v", record, err)
		}
	}
}

func TestCasesAreReadAsTheHarnessReadsThem(t *testing.T) {
	for record, parts := range map[string][]string{
		`{"inputs": [["1", 2]], "outputs": [["a", "b"]]}`:            {`"stdin":"1\n2"`, `"expected_stdout":"a\nb"`},
		`{"fn_name": "f", "inputs": [[1, "a"]], "outputs": [["x"]]}`: {`"call":[1,"a"]`, `"expected":"x"`, `[["x"]]`},
		`{"fn_name": "f", "inputs": [[]], "outputs": [[false]]}`:     {`"call":[]`, `"expected":0`},
		`{"fn_name": "f", "inputs": [3], "outputs": [{"1": 2.0}]}`:   {`"call":[3]`, `"expected":{"int 1":2}`},
		contestProblem: {`"public test 1"`, `"stdin":"1"`, `"expected_stdout":"2"`},
		`{"generated_tests": "[{\"input\": \"\", \"output\": \"2\"}]"}`:         {`"generated test 1"`},
		`{"content": "", "test": [{"input": {"stdin": "1"}, "output": "two"}]}`: {`"stdin":"1"`, `"expected_stdout":"two"`},
	} {
		cases := string(problemOf(t, record, Options{}).Blobs[0])
		for _, part := range parts {
			if !strings.Contains(strings.ReplaceAll(cases, ", ", ","), part) {
				t.Errorf("%s: %s lacks %s", record, cases, part)
			}
		}
	}
}

func TestAContestKeepsItsLimitsAndTakesAnyLanguage(t *testing.T) {
	p := problemOf(t, `{"time_limit": {"seconds": 1, "nanos": 500000000}, "memory_limit_bytes": 268435456,`+contestProblem[1:], Options{})
	for answer, want := range map[string]string{
		"print(2)": "python", "#include <cstdio>\nint main() {}": "cpp", "class A { public static void main(String[] a) {} }": "java",
		"```rust\nfn main() {}\n```\n```sh\n./a\n```": "rust",
	} {
		job := p.Prepare(&Sample{Code: answer, chat: true}, Options{}).Job
		if job.Language != want || job.Limits.CPUSeconds != 1.5 || job.Limits.MemoryMB != 256 || !job.IgnoreCase || job.FailFast == nil {
			t.Errorf("%q: %+v", answer, job)
		}
	}
	if got := p.Prepare(&Sample{Code: "print 2", language: "python2"}, Options{}); got.Job.Language != "python2" {
		t.Errorf("a sample that names its language runs as %q", got.Job.Language)
	}
	if job := p.Prepare(&Sample{Code: "print(2)"}, Options{PartialCredit: true}).Job; job.FailFast != nil {
		t.Error("partial credit needs every case")
	}
}

func TestCRUXEvalTakesTheSideThatWasAskedFor(t *testing.T) {
	const leftOut = "left out"
	for _, c := range []struct {
		predict      Prediction
		answer, want string
	}{
		{PredictInput, "f('b')", "f('b')"},
		{PredictInput, "So:\n[ANSWER]\nassert f('==') == 'aa'\n[/ANSWER]\nDone.", "f('==')"},
		{PredictInput, "'aa'", leftOut},
		{PredictOutput, "'aa'", "'aa'"},
		{PredictOutput, "```python\nassert f('a') == 'aa'\n```", "'aa'"},
		{PredictOutput, "f('a')", leftOut},
	} {
		options := Options{Predict: c.predict}
		got := problemOf(t, cruxProblem, options).Prepare(&Sample{Code: c.answer, chat: true}, options)
		if got.LeftOut != (c.want == leftOut) || !got.LeftOut && !strings.HasSuffix(got.Program, "\nassert 'aa' == "+c.want) {
			t.Errorf("%s, %q: %q %s", c.predict, c.answer, got.Program, got.Failure)
		}
	}
	options := Options{Predict: PredictOutput}
	code := string(problemOf(t, cruxProblem, options).Prepare(&Sample{Code: "1"}, options).Job.Code.Data)
	if _, after, _ := strings.Cut(code, explainAsserts); !strings.Contains(after, "assert 'aa' == 1") || strings.Contains(after, explainAsserts) {
		t.Errorf("the assertion would not be explained: %s", code)
	}
	for code, want := range map[string]Prediction{"f(1)": PredictInput, "[1]": PredictOutput, "assert f(1) == 2": ""} {
		if got := GuessPrediction(&Sample{Code: code}); got != want {
			t.Errorf("%q is taken for %q", code, got)
		}
	}
}

func TestMultiPLEJoinsASampleAndItsTests(t *testing.T) {
	const (
		cpp  = `{"language": "cpp", "prompt": "#include<a>\nint f() {\n", "tests": "}\nint main() {}", "stop_tokens": ["\n}"]}`
		java = `{"language": "java", "prompt": "class Problem {\n    public static int f() {\n", "tests": "    }\n}", "stop_tokens": ["\n    }\n"]}`
		php  = `{"language": "php", "prompt": "<?php\nfunction f() {\n", "tests": "t();", "stop_tokens": ["\nfunction", "\n\n"]}`
	)
	for name, c := range map[string]struct{ record, answer, want string }{
		"a body ends at a stop token": {cpp, "  return 1;\n}\nint g() {}", "#include<a> int f() { return 1; }"},
		"the prompt again":            {cpp, "#include<a>\nint f() {\n  return 1;", "#include<a> int f() { return 1; }"},
		"a whole function":            {cpp, "```cpp\nint f() {\n  return 1;\n}\n```", "#include<a> int f() { return 1; }"},
		"a method gets the class":     {java, "```java\npublic static int f() { return 1; }\n```", "class Problem { public static int f() { return 1; }"},
		"a class is left open": {java, "```java\nclass Problem {\n  static int f() { return 1; }\n  static void main() {}\n}\nclass B {}\n```",
			"class B {} class Problem { static int f() { return 1; } static void mainOfTheSample() {}"},
		"a header comes once":    {php, "```php\n<?php\nfunction f() {}\n?>\n```", "<?php function f() {}"},
		"a fenced body is whole": {php, "```php\n  a();\n\n  b();\n}\n```", "<?php function f() { a(); b(); }"},
	} {
		got := problemOf(t, c.record, Options{}).Prepare(&Sample{Code: c.answer, chat: true}, Options{}).Program
		if strings.Join(strings.Fields(got), " ") != c.want {
			t.Errorf("%s: %q", name, got)
		}
	}
	if tests := string(problemOf(t, cpp, Options{}).Blobs[0]); tests != "int main() {}" {
		t.Errorf("the tests are %q", tests)
	}
}

func TestIdentityLeavesOutWhatCannotChangeAVerdict(t *testing.T) {
	job := problemOf(t, addProblem, Options{}).Prepare(&Sample{Code: "  pass"}, Options{}).Job
	job.CaseProcess = jobs.CaseProcessShared
	identity, err := Identity(job)
	if text := string(identity); err != nil || strings.Contains(text, "excepthook") || strings.Contains(text, "shared") || !strings.Contains(text, "  pass") {
		t.Errorf("%s, %v", identity, err)
	}
}

func TestAnAPPSProgramRunsInAFunctionOnlyIfItMust(t *testing.T) {
	for program, want := range map[string]bool{
		"if input():\n  return\nprint(1)":                 true,
		"def f():\n  return 1\nif f(): return":            true,
		"n = 0\ndef f():\n  nonlocal n":                   true,
		"def f(\n  a,\n):\n  global n\n\n# c\n  return a": false,
		"class A:\n  def f(self): return 1":               false,
		"print('return')  # nonlocal":                     false,
	} {
		job := problemOf(t, appsProblem, Options{}).Prepare(&Sample{Code: program}, Options{}).Job
		if got := strings.HasSuffix(string(job.Code.Data), "__kiln_main()\n"); got != want {
			t.Errorf("%q: %s", program, job.Code.Data)
		}
	}
	if got := inFunction("import a\nfrom b import *\nreturn"); got != "from b import *\ndef __kiln_main():\n\timport a\n\treturn\n__kiln_main()\n" {
		t.Errorf("got %q", got)
	}
}
