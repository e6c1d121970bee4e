package score

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/kiln/cmd/kiln/kilntest"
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
