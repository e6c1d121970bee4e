package runner_test

import (
	"testing"

	"example.com/kiln/jobs"
	"example.com/kiln/worker/runner"
)

// checkSteps runs the examples in turn, in one held sandbox.
func checkSteps(t *testing.T, opened jobs.Job, steps []example) {
	t.Helper()
	held := task(t, bash("", ""))
	rules := jobs.Rules{Languages: shared.languages}
	opened.Limits = jobs.Limits{WallSeconds: 300, CompileSeconds: 300, MemoryMB: 2048}
	var err error
	held.Job, err = rules.ResolveSandbox(opened)
	if err != nil {
		t.Fatal(err)
	}
	session := runnerFor(held.Job.Image).NewSession(held)
	defer session.Close(nil)
	if err := session.Open(t.Context()); err != nil {
		t.Fatal(err)
	}
	for i, step := range steps {
		job, err := rules.ResolveStep(held.Job, step.job)
		if err != nil {
			t.Fatal(err)
		}
		run, err := session.Step(t.Context(), runner.Task{Job: job})
		if err != nil || session.Err() != nil {
			t.Fatalf("step %d: %v; the session: %v; %+v", i+1, err, session.Err(), run.Outcome)
		}
		step.want.check(t, run.Outcome)
	}
}

func TestAStepCompilesNothingOfAnEarlierOnesTests(t *testing.T) {
	for language, steps := range map[string][]example{
		"c": {
			{withTests(program("c", "int f(void) { return 0; }", ""), "int main(void) { return f(); }"), passed},
			{program("c", "int main(void) { return 7; }", ""), want{"exit_code": 7}},
			{program("cpp", "int main() { return 8; }", ""), want{"exit_code": 8}},
			{jobs.Job{Command: []string{"ls"}}, want{"stdout": "main.c\nmain.cpp\n"}},
		},
		"java": {
			{withTests(program("java", "class A {}", ""), "class Main { public static void main(String[] a) {} }"), passed},
			{program("java", "class B { public static void main(String[] a) { System.exit(7); } }", ""), want{"exit_code": 7}},
		},
	} {
		t.Run(language, func(t *testing.T) {
			t.Parallel()
			checkSteps(t, jobs.Job{Language: language}, steps)
		})
	}
}

func TestAWorkdirIsMadeWithNoFilesInIt(t *testing.T) {
	there := want{"stdout": "/work/a/b\n"}
	there.check(t, run(t, jobs.Job{Command: []string{"pwd"}, Workdir: "/work/a/b"}).Outcome)
	checkSteps(t, jobs.Job{}, []example{{python("import os; print(os.getcwd())", `"workdir": "/work/a/b"`), there}})
}
