package worker

import (
	"context"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"example.com/kiln/jobs"
	"example.com/kiln/store"
)

func TestLargeResultsOfAnyShapeAreCommittedOneByOne(t *testing.T) {
	large := strings.Repeat("x", maxCommitBytes)
	for name, outcome := range map[string]jobs.Outcome{
		"text":           {Execution: jobs.Execution{Stdout: large}},
		"binary output":  {Execution: jobs.Execution{StderrBase64: []byte(large)}},
		"set-up output":  {SetupOutput: large},
		"a long failure": {Report: &jobs.Report{Tests: []jobs.TestResult{{Message: large}}}},
		"many tests":     {Report: &jobs.Report{Tests: make([]jobs.TestResult, 100_000)}},
		"a case":         {Cases: []jobs.CaseResult{{Execution: jobs.Execution{StdoutBase64: []byte(large)}}}},
	} {
		if got := commitsFor(t, outcome, 4); got != 4 {
			t.Errorf("%s: 4 results took %d commits", name, got)
		}
	}
	if got := commitsFor(t, jobs.Outcome{}, 4); got != 1 {
		t.Errorf("4 small results took %d commits", got)
	}
}

// commitsFor returns how many commits a batcher makes for count results that are waiting together.
func commitsFor(t *testing.T, outcome jobs.Outcome, count int) (commits int) {
	synctest.Test(t, func(t *testing.T) {
		b := newBatcher(func(_ context.Context, completions []store.Completion) []struct{} {
			commits++
			return make([]struct{}, len(completions))
		}, completionBytes)
		var attempts sync.WaitGroup
		for range count {
			attempts.Go(func() { b.do(store.Completion{Outcome: outcome}) })
		}
		synctest.Wait()
		go b.run(t.Context())
		attempts.Wait()
	})
	return commits
}
