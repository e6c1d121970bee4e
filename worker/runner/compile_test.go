package runner_test

import (
	"sync"
	"testing"

	"example.com/kiln/jobs"
)

func TestACompilerThatNeverEndsTimesOut(t *testing.T) {
	checkAll(t, map[string]example{
		"spins":          {program("staged", "while :; do :; done", `"limits": {"compile_seconds": 0.3}`), want{"status": "compile_timeout", "message": has("compile_seconds")}},
		"waits for ever": {program("staged", "sleep 1000", `"limits": {"compile_seconds": 0.1}`), want{"status": "compile_timeout"}},
	})
}

func TestACompilerGetsCompileSecondsOfCPUTimeAndMoreWallTime(t *testing.T) {
	events := run(t, program("staged", "touch program.sh", `"limits": {"compile_seconds": 50}`)).Events
	if got := events[1].Detail; got["cpu_seconds"] != 50.0 || got["wall_seconds"] != 200.0 {
		t.Errorf("the compiler ran with %v", got)
	}
}

func TestTruncatedSetupOutputIsReportedAfterCompiling(t *testing.T) {
	job := program("staged", "touch program.sh", `"setup": {"commands": [["seq", "100000"]]}`)
	want{"status": "ok", "truncated": true}.check(t, run(t, job).Outcome)
}

func TestABatchCompilesTheSameSourcesOnce(t *testing.T) {
	// Every run of this compiler makes another program, and has other messages.
	const compiler = "id=$(</proc/sys/kernel/random/uuid); echo $id; echo echo $id >program.sh"
	output := func(batch string, job jobs.Job) string {
		inBatch := task(t, job)
		inBatch.Batch = batch
		outcome := runTask(t, inBatch).Outcome
		if outcome.Status == jobs.StatusOK && outcome.Stdout != outcome.CompileOutput || outcome.CompileOutput == "" {
			t.Errorf("the program does not go with its compiler's messages: %+v", outcome)
		}
		return outcome.CompileOutput
	}
	for name, test := range map[string]struct {
		code, first, second string
		batches             [2]string
		once                bool
	}{
		"other input":    {compiler, `"stdin": "1"`, `"stdin": "2"`, [2]string{"a", "a"}, true},
		"compile error":  {compiler + "; false", ``, ``, [2]string{"b", "b"}, true},
		"killed":         {compiler + "; kill -9 $$", ``, ``, [2]string{"c", "c"}, false},
		"other files":    {compiler, `"files": {"h": "1"}`, `"files": {"h": "2"}`, [2]string{"d", "d"}, false},
		"other variable": {compiler, `"env": {"V": "1"}`, `"env": {"V": "2"}`, [2]string{"e", "e"}, false},
		"secrets":        {compiler, `"secrets": {"V": "long secret"}`, `"secrets": {"V": "long secret"}`, [2]string{"f", "f"}, false},
		"other batch":    {compiler, ``, ``, [2]string{"g", "h"}, false},
		"no batch":       {compiler, ``, ``, [2]string{}, false},
	} {
		var first string
		var both sync.WaitGroup
		both.Go(func() { first = output(test.batches[0], program("staged", test.code, test.first)) })
		second := output(test.batches[1], program("staged", test.code, test.second))
		both.Wait()
		if (first == second) != test.once {
			t.Errorf("%s: the compiler said %q and %q", name, first, second)
		}
	}
}

func TestAProgramThatWasCompiledForAnotherJobStillProvesItsTests(t *testing.T) {
	same := task(t, withTests(program("c", "int one(void) { return 1; }", ``), "#include <assert.h>\nint main(void) { assert(one() == 1); }"))
	same.Batch = t.Name()
	passed.check(t, runTask(t, same).Outcome)
	second := runTask(t, same).Outcome
	if second.Verdict != jobs.VerdictPassed || second.Usage.CompileMS != 0 {
		t.Errorf("the second job: %+v", second)
	}
}
