package eval

import (
	"strings"
	"testing"
)

func TestAProblemWithTooManyValuesIsRefused(t *testing.T) {
	zeros := func(n int) string { return "[" + strings.Repeat("0,", n-1) + "0]" }
	for want, record := range map[string]string{
		"2000000 values": `{"inputs":` + zeros(maxDecodedValues+1) + `,"outputs":[0]}`,
		"10001 tests":    `{"public_tests":{"input":` + zeros(10_001) + `}}`,
		"256 arguments":  `{"fn_name":"f","inputs":[` + zeros(257) + `],"outputs":[0]}`,
	} {
		if _, err := ParseProblem([]byte(record), 0, Options{}, func(*Problem) bool { return true }); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %.200v, want %s", err, want)
		}
	}
	problemOf(t, `{"fn_name":"f","inputs":[[`+zeros(maxDecodedValues+1)+`]],"outputs":[0]}`, Options{})
}

func TestACRUXEvalAnswerCannotEvadeItsComparison(t *testing.T) {
	options := Options{Predict: PredictInput}
	problem := problemOf(t, `{"code":"def f(x): return x","input":"1","output":"1"}`, options)
	for answer, runs := range map[string]bool{
		"f(0) or 1": false, "f(0) if 0 else 1": false, "f(0)+1or 1": false, "1 # f(": false,
		"f(0 or 1)": true, "f('a') # one or two": true, "f(1).color": true,
	} {
		if got := problem.Prepare(&Sample{Code: answer}, options); (got.Failure == "") != runs || got.LeftOut {
			t.Errorf("%s: got %q, left out %v", answer, got.Failure, got.LeftOut)
		}
	}
}

func TestTheLanguageIsGuessedFromTheAnswerAlone(t *testing.T) {
	problem := problemOf(t, `{"public_tests":[{"input":"","output":"1"}]}`, Options{})
	for _, answer := range []string{"<think>\n```cpp\nint main() {}\n```\n</think>\n```\nprint(1)\n```", "```ipython\nprint(1)\n```"} {
		got := problem.Prepare(&Sample{Code: answer, chat: true}, Options{})
		if got.Job.Language != "python" || strings.TrimSpace(got.Program) != "print(1)" {
			t.Errorf("%q: got %q in %s", answer, got.Program, got.Job.Language)
		}
	}
}
