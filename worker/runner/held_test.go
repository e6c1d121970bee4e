package runner_test

import (
	"context"
	"strings"
	"testing"

	"example.com/kiln/jobs"
	"example.com/kiln/sandbox"
	"example.com/kiln/worker/runner"
)

// heldTask resolves the job of a held sandbox.
func heldTask(t *testing.T, job jobs.Job) runner.Task {
	t.Helper()
	held := task(t, bash("", ""))
	job.Limits = job.Limits.Over(jobs.Limits{WallSeconds: 300, CompileSeconds: 300, MemoryMB: 2048})
	var err error
	held.Job, err = jobs.Rules{Languages: shared.languages}.ResolveSandbox(job)
	if err != nil {
		t.Fatal(err)
	}
	return held
}

// openSession is a held sandbox that a test has opened, and must close.
type openSession struct {
	*runner.Session
	job jobs.Job
}

func open(t *testing.T, r *runner.Runner, held runner.Task) openSession {
	t.Helper()
	session := r.NewSession(held)
	if err := session.Open(t.Context()); err != nil {
		run, _ := session.Close(err)
		t.Fatalf("open: %v; %+v", err, run.Outcome)
	}
	return openSession{session, held.Job}
}

func (s openSession) checkStep(t *testing.T, step example) jobs.Outcome {
	t.Helper()
	if err := s.Err(); err != nil {
		t.Fatalf("the session has ended: %v", err)
	}
	job, err := jobs.Rules{Languages: shared.languages}.ResolveStep(s.job, step.job)
	if err != nil {
		t.Fatal(err)
	}
	run, err := s.Step(t.Context(), runner.Task{Job: job})
	if err != nil {
		t.Fatal(err)
	}
	step.want.check(t, run.Outcome)
	return run.Outcome
}

func checkClose(t *testing.T, session *runner.Session, cause error, w want) {
	t.Helper()
	run, err := session.Close(cause)
	if err != nil {
		t.Fatal(err)
	}
	w.check(t, run.Outcome)
}

// checkSteps runs the examples in order, in one held sandbox.
func checkSteps(t *testing.T, job jobs.Job, steps []example) {
	t.Helper()
	held := heldTask(t, job)
	session := open(t, runnerFor(held.Job.Image), held)
	defer session.Close(nil)
	for _, step := range steps {
		session.checkStep(t, step)
	}
}

func TestASessionEndsWithTheStatusOfWhatEndedIt(t *testing.T) {
	t.Parallel()
	t.Run("a failed set-up", func(t *testing.T) {
		held := heldTask(t, jobs.Job{Setup: &jobs.Setup{Commands: [][]string{{"false"}}}})
		session := shared.base.NewSession(held)
		cause := session.Open(t.Context())
		checkClose(t, session, cause, want{"status": "setup_error"})
	})
	t.Run("files that pass the memory limit", func(t *testing.T) {
		held := heldTask(t, jobs.Job{Limits: jobs.Limits{MemoryMB: 128}})
		session := open(t, shared.base, held)
		// The first kill may come soon enough to save the sandbox. The file grows until none can.
		var last jobs.Outcome
		for i := 0; i < 20 && session.Err() == nil; i++ {
			last = session.checkStep(t, example{bash("head -c 450M /dev/zero >>big", ``), want{"status": "memory_limit"}})
		}
		want{"message": has("The sandbox is gone")}.check(t, last)
		checkClose(t, session.Session, session.Err(), want{"status": "memory_limit"})
	})
	t.Run("the longest life", func(t *testing.T) {
		session := open(t, shared.base, heldTask(t, jobs.Job{}))
		ctx, expire := context.WithCancelCause(t.Context())
		step := task(t, bash("echo begun; sleep 1000", ``))
		step.Follow = func(sandbox.Stream, []byte) { expire(runner.Expired()) }
		run, err := session.Step(ctx, step)
		if err != nil {
			t.Fatal(err)
		}
		expired := want{"status": "timeout", "message": has("longest life")}
		expired.check(t, run.Outcome)
		checkClose(t, session.Session, context.Cause(ctx), expired)
	})
}

func TestASandboxGathersOnlySoManySecrets(t *testing.T) {
	t.Parallel()
	var steps []example
	for i := range 11 {
		job := jobs.Job{Command: []string{"printenv", "KEY"}, Secrets: map[string]string{"KEY": strings.Repeat(string(rune('a'+i)), 100_000)}}
		steps = append(steps, example{job, want{"stdout": "***\n"}})
	}
	steps[10].want = want{"status": "setup_error", "message": has("1 MiB")}
	checkSteps(t, jobs.Job{}, append(steps, steps[0]))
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
