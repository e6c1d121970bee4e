package score

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/kiln/cmd/kiln/kilntest"
)

func wantAll(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%s is not in:\n%s", part, text)
		}
	}
}

func TestAScoreIsExplained(t *testing.T) {
	stack, dir := kilntest.Up(t), t.TempDir()
	// score returns stdout, stderr and the results, one after the other.
	score := func(out string, args ...string) string {
		out = filepath.Join(dir, out)
		output := stack.Command(append([]string{"eval", "--out", out}, args...)...).Run(t)
		results, err := os.ReadFile(out)
		if output.Code != 0 || err != nil {
			t.Fatalf("%+v, %v", output, err)
		}
		return output.Stdout + output.Stderr + string(results)
	}
	problems := writeFile(t, "p", strings.Replace(addProblem, "{", `{"canonical_solution": "    return b + a", "level": "easy",`, 1))
	samples := writeFile(t, "s", `{"task_id": "T/1", "model": "a", "completion": "    return a + b"}
		{"task_id": "T/1", "model": "b", "completion": "    return a - b"}
		{"task_id": "T/1", "model": "b", "completion": "    import absent_module"}
		{"task_id": "T/1", "model": "b", "completion": null}`)
	wantAll(t, score("samples", "--problems", problems, "--samples", samples, "--by", "model", "--by", "level"),
		`"causes":{"missing_module":1,"not_submitted":1,"wrong_answer":1},"missing_modules":{"absent_module":1}`,
		`"level":{"easy":{"pass@1":0.25,`, `"model":{"a":{"pass@1":1.0,`, `"b":{"pass@1":0.0,`,
		"1 sample failed on a module that the image lacks (1 absent_module)",
		`"cause":"wrong_answer","code_run":"def add(a, b):\n    return a - b`,
		`"result":"failed: The completion is null.","passed":false,"status":"not_submitted"`)
	wantAll(t, score("reference", "--problems", problems, "--reference"), `{"pass@1":1.0,"problems":1,"samples":1,`, "return b + a")
	wantAll(t, stack.Command("eval", "compare", filepath.Join(dir, "samples"), filepath.Join(dir, "reference")).Run(t).Stdout,
		`"difference":0.75,"better":[{"task_id":"T/1","a":0.25,"b":1}],"worse":[]`)

	kattis := filepath.Join(writeTree(t, map[string]string{
		"twice/problem.yaml": "name: Twice", "twice/data/secret/1.in": "2\n", "twice/data/secret/1.ans": "IS 4\n",
		"twice/submissions/accepted/a.py": "print('is', 2 * int(input()))", "twice/submissions/wrong_answer/b.py": "print('is', input())",
	}), "twice")
	wantAll(t, score("kattis", "--problems", kattis, "--samples", kattis, "--by", "folder"), `"accepted":{"pass@1":1.0,`, `"wrong_answer":{"pass@1":0.0,`)
	wantAll(t, score("accepted", "--problems", kattis, "--reference"), `{"pass@1":1.0,"problems":1,"samples":1,`)
}

func TestComparisonIsOverScoredTasksInCommon(t *testing.T) {
	a, errA := readScores(t.Context(), writeFile(t, "a", `{"task_id": 1, "passed": true} {"task_id": 2, "passed": false} {"task_id": 3, "passed": true}`))
	b, errB := readScores(t.Context(), writeFile(t, "b", `{"task_id": 2, "passed": true} {"task_id": 1, "passed": true} {"task_id": 1, "passed": false}
		{"task_id": 3, "passed": null, "result": "not scored"} {"task_id": 4, "passed": true}`))
	if errA != nil || errB != nil {
		t.Fatal(errA, errB)
	}
	if c := compareScores(a, b); c.Tasks != 2 || c.Difference != 0.25 || len(c.Better) != 1 || len(c.Worse) != 1 ||
		*c.Interval != [2]float64{-1, 1} || strings.Join(append(c.OnlyInA, c.OnlyInB...), " ") != "3 4" {
		t.Errorf("got %+v", c)
	}
	if _, err := readScores(t.Context(), writeFile(t, "samples", addSample)); err == nil {
		t.Error("samples are taken for results")
	}
}

func TestAWholeNumberIsOneLabel(t *testing.T) {
	with := func(seed string) string { return strings.Replace(addSample, "{", `{"seed": `+seed+",", 1) }
	plan := mustLoad(t, addProblem, with("1")+with("1.0")+with("1.05")+addSample, Options{By: []string{"seed"}})
	if by := plan.totals(nil).By["seed"]; by["1"].Samples != 2 || by["1.05"].Samples != 1 || by["null"].Samples != 1 {
		t.Errorf("got %+v", by)
	}
}

func TestAnUnknownBreakdownIsRefused(t *testing.T) {
	if _, err := load(t, addProblem, addSample, Options{By: []string{"temperature"}}); err == nil || !strings.Contains(err.Error(), `"temperature"`) {
		t.Errorf("got %v", err)
	}
}
