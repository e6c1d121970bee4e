package score

import (
	"bytes"
	"compress/zlib"
	"encoding/base64"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const (
	addProblem = `{"task_id": "T/1", "prompt": "def add(a, b):\n", "entry_point": "add", "test": "def check(f):\n    assert f(1, 2) == 3"}`
	addSample  = `{"task_id": "T/1", "completion": "    return a + b"}`
)

func writeFile(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func load(t *testing.T, problems, samples string, options Options) (*plan, error) {
	t.Helper()
	plan, err := loadPlan(t.Context(), []string{writeFile(t, "problems", problems)}, []string{writeFile(t, "samples", samples)}, options)
	if err == nil {
		t.Cleanup(func() { plan.close() })
	}
	return plan, err
}

func mustLoad(t *testing.T, problems, samples string, options Options) *plan {
	t.Helper()
	plan, err := load(t, problems, samples, options)
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

func packed(pickle string) string {
	var data bytes.Buffer
	writer := zlib.NewWriter(&data)
	_, _ = writer.Write([]byte(pickle))
	_ = writer.Close()
	return base64.StdEncoding.EncodeToString(data.Bytes())
}

func TestBadInputIsNamed(t *testing.T) {
	const liveSample = `{"question_id": "q", "code_list": ["x"]}`
	for _, c := range []struct{ problems, samples, want string }{
		{addProblem, addSample + "\n" + `{"task_id": "T/2", "completion": ""}` + "\n" + `{"task_id": "Other/1", "completion": ""}`, `line 2: unknown task ids: "T/2", "Other/1"`},
		{addProblem, "\n" + `{"task_id": "T/1", "answer": "x"}`, "line 2: the sample has no code"},
		{addProblem, `{"task_id": "T/1", "completion": ["a"]}`, "completion: must be a string, null or chat messages"},
		{addProblem, `{"completion": ""}`, "task_id is missing"},
		{addProblem, "", "holds no samples"},
		{addProblem + "\n" + addProblem, addSample, `line 2: task "T/1" is there twice`},
		{addProblem + strings.Replace(addProblem, "T/1", "U/1", 1), `{"task_id": 1, "completion": ""}`, `unknown task ids: "1"`},
		{strings.Replace(addProblem, "{", `{"plus_input": [],`, 1), addSample, "the nearest is EvalPlus, for which it lacks base_input"},
		{addSample, addSample, "it has no tests"},
		{`{"task_id": "T/1", "prompt": "", "entry_point": "f", "test": "class T(unittest.TestCase): pass"}`, addSample, "any sample would pass"},
		{`{"task_id": "T/1", "prompt": "", "test": "func helper() {}", "language": "go"}`, addSample, "no Test function"},
		{`{"task_id": "T/1", "test_list": []}`, addSample, "any sample would pass"},
		{`{"task_id": "T/1", "prompt": "", "test": "x", "language": "perl"}`, addSample, `"perl" cannot be scored`},
		{`{"question_id": "q", "public_test_cases": "[]", "private_test_cases": ""}`, liveSample, "it has no tests"},
		{`{"question_id": "q", "public_test_cases": [{"testtype": "functional"}]}`, liveSample, "no func_name"},
		{`{"question_id": "q", "private_test_cases": "` + packed("cbuiltins\nprint\n(tR.") + `"}`, liveSample, "does not unpickle"},
	} {
		if _, err := load(t, c.problems, c.samples, Options{}); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}
