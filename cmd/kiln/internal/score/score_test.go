package score

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"

	"example.com/kiln/jobs"
)

func TestKilnsOwnFailuresAreNotScored(t *testing.T) {
	const sample = `{"task_id": "T/1", "passed": "stale", "completion": "", "seed": 12345678901234567890}` + "\n"
	plan := mustLoad(t, addProblem+strings.Replace(addProblem, "T/1", "T/2", 1), strings.Repeat(sample, 4), Options{})
	for i, execution := range []jobs.Execution{
		{Status: jobs.StatusOK, Verdict: jobs.VerdictPassed},
		{Status: jobs.StatusRuntimeError, Verdict: jobs.VerdictFailed, Message: "It exited with 1.", Stderr: "Traceback:\n  f()\nKeyError: 4\n"},
		{Status: jobs.StatusInfraError, Message: "No worker."},
		{Status: jobs.StatusCancelled, Message: "Cancelled."},
	} {
		plan.samples[i].outcome = plan.outcomeOf(plan.samples[i], &jobs.Result{Outcome: jobs.Outcome{Execution: execution}})
	}

	score, err := json.Marshal(plan.totals([]int{3, 2, 1}))
	want := `{"pass@1":0.5,"pass@2":1.0,"problems":1,"samples":4,"passed":1,"unscored":2,` +
		`"statuses":{"cancelled":1,"infra_error":1,"ok":1,"runtime_error":1},"missing":["T/2"],` +
		`"intervals":{"pass@1":[0.0546,0.9454],"pass@2":[0.2065,1]},"causes":{"KeyError":1}}`
	if err != nil || string(score) != want {
		t.Errorf("got %s, %v", score, err)
	}

	var results strings.Builder
	if err := plan.writeResults(&results); err != nil {
		t.Fatal(err)
	}
	const start = `{"task_id":"T/1","completion":"","seed":12345678901234567890,"result":`
	if diff := cmp.Diff([]string{
		start + `"passed","passed":true,"status":"ok"}`,
		start + `"failed: It exited with 1. KeyError: 4","passed":false,"status":"runtime_error","cause":"KeyError"}`,
		start + `"not scored: No worker.","passed":null,"status":"infra_error"}`,
		start + `"not scored: Cancelled.","passed":null,"status":"cancelled"}`,
		"",
	}, strings.Split(results.String(), "\n")); diff != "" {
		t.Error(diff)
	}
}

func TestOutputProtectsInputsAndOtherRuns(t *testing.T) {
	samples := writeFile(t, "samples.jsonl", addSample)
	if _, err := openOutput(samples, []string{samples}, nil); err == nil {
		t.Error("the samples would be overwritten")
	}
	output, err := openOutput("", []string{samples}, nil)
	if err != nil || output.path != samples+"_results.jsonl" {
		t.Fatalf("got %+v, %v", output, err)
	}
	defer output.close()
	if _, err := openOutput("", []string{samples}, nil); err == nil || !strings.Contains(err.Error(), "another run") {
		t.Errorf("a second run got %v", err)
	}
}
