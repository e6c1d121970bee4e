package runner_test

import "testing"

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
