package runner_test

import (
	"context"
	"errors"
	"testing"

	"example.com/kiln/jobs"
	"example.com/kiln/worker/runner"
)

// checkSteps runs the examples in turn, in one held sandbox.
func checkSteps(t *testing.T, opened jobs.Job, steps []example) {
	t.Helper()
	held, rules, over := task(t, bash("", "")), jobs.Rules{Languages: shared.languages}, errors.New("no more steps")
	opened.Limits = jobs.Limits{WallSeconds: 300, CompileSeconds: 300, MemoryMB: 2048}
	var err error
	if held.Job, err = rules.ResolveSandbox(opened); err != nil {
		t.Fatal(err)
	}
	held.NextStep = func(context.Context) (step runner.Step, err error) {
		if len(steps) == 0 {
			return step, over
		}
		next := steps[0]
		steps = steps[1:]
		step.Job, err = rules.ResolveStep(held.Job, next.job)
		step.Finish = func(run runner.Run, err error) error {
			next.want.check(t, run.Outcome)
			return err
		}
		return step, err
	}
	if run, err := runnerFor(held.Job.Image).Run(t.Context(), held); !errors.Is(err, over) {
		t.Fatalf("with %d steps to go: %v, %+v", len(steps), err, run.Outcome)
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
