package score

import (
	"strings"
	"testing"

	"example.com/kiln/jobs"
	"example.com/kiln/jobs/eval"
)

func results(t *testing.T, plan *plan) []string {
	t.Helper()
	var lines strings.Builder
	if err := plan.writeResults(&lines); err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.TrimSpace(lines.String()), "\n")
}

func TestFilesOfSamplesAddUp(t *testing.T) {
	problems := []string{writeFile(t, "problems", addProblem)}
	first, second := writeFile(t, "a", addSample), writeFile(t, "b", addSample+"\n"+addSample)
	plan, err := loadPlan(t.Context(), problems, []string{first, second}, Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer plan.close()
	if len(plan.samples) != 3 || plan.samples[0].key == plan.samples[1].key {
		t.Errorf("got %d samples, the first with the key %s", len(plan.samples), plan.samples[0].key)
	}
	if _, err := openOutput(first, []string{first, second}, problems); err == nil {
		t.Error("the first file would be overwritten")
	}
	unknown := writeFile(t, "c", `{"task_id": "T/9", "completion": ""}`)
	if _, err := loadPlan(t.Context(), problems, []string{first, unknown}, Options{}); err == nil || !strings.HasPrefix(err.Error(), unknown+": line 1") {
		t.Errorf("got %v", err)
	}
}

func TestACodeListKeepsItsOtherFields(t *testing.T) {
	got := results(t, mustLoad(t, addProblem,
		`{"question_id": "T/1", "tags": ["x", "y"], "code_list": ["a", "b"], "output_list": ["A", "B"], "metadata": {"n": 1}, "passed": 0}`, Options{}))
	const want = `{"output_list":["B"],"question_id":"T/1","solution":"b","tags":["x","y"],"metadata":{"n":1},"result":"not scored","passed":null}`
	if len(got) != 2 || got[1] != want {
		t.Errorf("got %q", got)
	}
}

func TestASampleThatCannotRunFailsAlone(t *testing.T) {
	// A control character takes six bytes in JSON.
	large := `{"task_id": "T/1", "completion": "` + strings.Repeat(`\u0001`, jobs.MaxJobBytes/6) + `"}`
	plan := mustLoad(t, addProblem, addSample+large+`{"task_id": "T/1", "completion": "<think>\n    return a + b"}`, Options{Options: eval.Options{StripFences: true}})
	if plan.samples[0].outcome != nil {
		t.Errorf("the good sample has %+v", plan.samples[0].outcome)
	}
	for i, why := range []string{"64 MiB", "never ends"} {
		if o := plan.samples[i+1].outcome; !o.scored() || o.Verdict != jobs.VerdictFailed || !strings.Contains(o.Why, why) {
			t.Errorf("got %+v, want a failure with %q", o, why)
		}
	}
}

func TestThinkingThatThePromptOpened(t *testing.T) {
	const samples = addSample + `{"task_id": "T/1", "completion": "Add.</think>\n    return a + b"}`
	if plan := mustLoad(t, addProblem, samples, Options{}); plan.fenced != 1 {
		t.Errorf("%d samples are said to need stripping", plan.fenced)
	}
	if plan := mustLoad(t, addProblem, samples, Options{Options: eval.Options{StripFences: true}}); plan.mayBeThinking != 1 || plan.samples[0].outcome != nil {
		t.Errorf("without the option: %d, %+v", plan.mayBeThinking, plan.samples[0].outcome)
	}
	plan := mustLoad(t, addProblem, samples, Options{Options: eval.Options{StripFences: true, PromptOpensThinking: true}})
	if plan.mayBeThinking != 0 || plan.samples[0].outcome == nil || plan.samples[1].outcome != nil {
		t.Errorf("with the option: %q", results(t, plan))
	}
}

// A journal finds a sample's outcome by its key, so these must stay as released.
func TestKeysOfEarlierJournalsStillMatch(t *testing.T) {
	const dir = "../../../../examples/eval/"
	for _, c := range []struct{ problems, samples, key string }{
		{"problems.jsonl", "chat-samples.jsonl", "34cfad0f5949bf3703ef96927f62efb6-0"},
		{"contest-problems.jsonl", "contest-samples.json", "7a844ac0e57ee1f8c33ec1051f8ba468-0"},
	} {
		plan, err := loadPlan(t.Context(), []string{dir + c.problems}, []string{dir + c.samples}, Options{Options: eval.Options{StripFences: true}})
		if err != nil {
			t.Fatal(err)
		}
		if got := plan.samples[0].key; got != c.key {
			t.Errorf("%s: the key is %s", c.samples, got)
		}
		plan.close()
	}
}
