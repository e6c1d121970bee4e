package worker

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestResultsGatherOnlyWhileJobsAreAtHand(t *testing.T) {
	for name, c := range map[string]struct {
		// atHand is how many results can come before no job waits for a slot.
		atHand int
		gap    time.Duration
		want   []int
	}{
		"an idle worker":      {0, time.Millisecond, []int{1, 1, 1, 1}},
		"a busy worker":       {3, time.Millisecond, []int{3, 1}},
		"jobs that take long": {3, 2 * maxCommitDelay, []int{1, 1, 1, 1}},
	} {
		synctest.Test(t, func(t *testing.T) {
			var commits []int
			b := newBatcher(func(_ context.Context, requests []int) []int {
				commits = append(commits, len(requests))
				return requests
			}, func(int) int { return 0 })
			asked := 0
			b.canWait = func() bool { asked++; return asked < c.atHand }
			ctx, stop := context.WithCancel(t.Context())
			go b.run(ctx)
			for i := range 4 {
				go b.do(i)
				time.Sleep(c.gap)
			}
			stop()
			<-b.stopped
			if !slices.Equal(commits, c.want) {
				t.Errorf("%s: commits of %v results, want %v", name, commits, c.want)
			}
		})
	}
}
