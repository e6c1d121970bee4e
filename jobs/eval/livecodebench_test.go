package eval

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/kiln/cmd/kiln/kilntest"
	"example.com/kiln/internal/costtest"
	"example.com/kiln/jobs"
	"example.com/kiln/jobs/records"
)

// returnedValues has what Python's == says of each pair, once an outermost tuple is a list.
var returnedValues = []struct {
	returned, expected string
	passes             bool
}{
	{"(1, 2)", "[1, 2]", true},
	{"[(1, 2)]", "[[1, 2]]", false},
	{"((1,), (2,))", "[[1], [2]]", false},
	{"{'a': (1,)}", `{"a": [1]}`, false},
	{"True", "1", true},
	{"[1, 0.0]", "[true, false]", true},
	{"2", "true", false},
	{"[1, False]", "[true, 0]", true},
	{"None", "false", false},
	{"{1: 2}", `{"1": 2}`, false},
	{"Counter('aa')", `{"a": 2}`, true},
	{"deque([1])", "[1]", false},
	{"__import__('array').array('i', [1])", "[1]", false},
	{"UserList([1])", "[1]", true},
	{"__import__('fractions').Fraction(1, 2)", "0.5", true},
	{"__import__('decimal').Decimal('0.1')", "0.1", false},
	{"3 + 0j", "3", true},
	{"0.3", "0.30000000000000001", true},
	{"10**23", "1e23", false},
	{"1e23", "99999999999999991611392", true},
	{"-0.0", "0", true},
	{"np.array([1, 2])", "[1, 2]", false},
	{"[np.array([1, 2])]", "[[1, 2]]", false},
	{"np.array([])", "[]", false},
	{"list(np.array([1, 2]))", "[1, 2]", true},
	{"np.array([3])", "[3]", true},
	{"np.array([3])", "3", true},
	{"np.int64(3)", "[3]", true},
	{"np.bool_(True)", "true", true},
	{"np.float32(0.1)", "0.1", true},
	{"np.str_('a')", `"a"`, true},
}

func TestReturnedValuesGetTheHarnessVerdict(t *testing.T) {
	var problems, samples strings.Builder
	for i, c := range returnedValues {
		code := "class Solution:\n    def f(self, n): return " + c.returned
		if strings.Contains(c.returned, "np.") {
			code = "import numpy as np\n" + code
		}
		fmt.Fprintf(&problems, `{"question_id": "q%d", "metadata": {"func_name": "f"}, "public_test_cases": [{"input": "1", "output": %q}]}`, i, c.expected)
		fmt.Fprintf(&samples, `{"question_id": "q%d", "code_list": [%q]}`, i, code)
	}
	out := filepath.Join(t.TempDir(), "results.jsonl")
	output := kilntest.Up(t).Command("eval", "--problems", writeFile(t, "p", problems.String()), "--samples", writeFile(t, "s", samples.String()), "--out", out).Run(t)
	data, err := os.ReadFile(out)
	if err != nil || output.Code != 0 {
		t.Fatalf("%+v, %v", output, err)
	}
	lines := strings.Split(string(data), "\n")
	for i, c := range returnedValues {
		if !strings.Contains(lines[i], fmt.Sprintf(`"passed":%v`, c.passes)) {
			t.Errorf("%s against %s: %s", c.returned, c.expected, lines[i])
		}
	}
}

func TestPackedTestsAreBounded(t *testing.T) {
	bomb := []byte(packed("[" + strings.Repeat(" ", 40*costtest.MiB)))
	costtest.Within(t, 2*costtest.MiB, func() {
		if _, err := unpack(bomb, 32*costtest.MiB); err == nil || !strings.Contains(err.Error(), "32 MiB") {
			t.Errorf("got %v", err)
		}
	})
	costtest.Linear(t, 2*jobs.MaxCases, 2*costtest.MiB, func(size int) func() {
		field := jsontext.Value(`"` + packed("[{}"+strings.Repeat(",{}", 10*size)+"]") + `"`)
		return func() {
			if _, err := liveCases("private", field, ""); err == nil || !strings.Contains(err.Error(), "maximum of 10000") {
				t.Errorf("got %v", err)
			}
		}
	})
}

func FuzzPackedTests(f *testing.F) {
	f.Add([]byte("\x80\x04\x95\x08\x00\x00\x00\x00\x00\x00\x00\x8c\x04[{}]\x94."))
	f.Add([]byte(`[{"input": "1", "output": "[true, 1e3]"}]`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if text, err := unpack([]byte(packed(string(data))), 1<<20); err == nil && !bytes.Contains(data, text) {
			t.Errorf("%q unpacked to %q", data, text)
		}
		if text, err := unpack(data, 100); len(text) > 100 {
			t.Errorf("%q unpacked to %d bytes, %v", data, len(text), err)
		}
	})
}

func FuzzNormalForm(f *testing.F) {
	f.Add([]byte(`[true, {"a": -0.0}, 1e23, 0.1, 1e999, "\u00e9"]`))
	f.Fuzz(func(t *testing.T, value []byte) {
		if !jsontext.Value(value).IsValid() {
			return
		}
		returns := returnTypeOf([]jobs.Case{{Expected: value}})
		once, err := returns.normalForm(value)
		if err != nil {
			t.Fatal(err)
		}
		if twice, err := returns.normalForm(once); err != nil || !bytes.Equal(once, twice) {
			t.Errorf("%s became %s, then %s, %v", value, once, twice, err)
		}
	})
}

func FuzzRecords(f *testing.F) {
	f.Add([]byte(addProblem))
	f.Add([]byte(`{"question_id": "T/1", "code_list": ["a"], "output_list": [1], "metadata": "{\"func_name\": \"f\"}", "public_test_cases": [{"output": "1"}]}`))
	f.Add([]byte(`{"task_id": "T/1", "language": "java", "prompt": "public int f() {", "test": "x", "completion": "}"}`))
	tests, err := newSpool()
	if err != nil {
		f.Fatal(err)
	}
	defer tests.file.Close()
	f.Fuzz(func(t *testing.T, data []byte) {
		if !jsontext.Value(data).IsValid() || jsontext.Value(data).Kind() != '{' {
			return
		}
		tests.size = 0
		if p, err := readProblem(data, map[string]bool{"T/1": true}, tests); err == nil && p.job != nil {
			if _, err := json.Marshal(p.job(p.complete("x"), p.tests.digest)); err != nil {
				t.Errorf("the job of %s: %v", data, err)
			}
		}
		samples, _ := parseSamples(records.Record{Data: data})
		for _, line := range results(t, &Plan{samples: samples})[:len(samples)] {
			if !jsontext.Value(line).IsValid() {
				t.Errorf("%s has the result %s", data, line)
			}
		}
	})
}
