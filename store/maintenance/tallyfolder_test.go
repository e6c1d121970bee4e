package maintenance

import (
	"testing"
	"time"
)

func TestTalliesAreFoldedIntoOneRowWithTheSameSums(t *testing.T) {
	r := newRig(t)
	for range 3 {
		r.finish()
	}
	r.start(TallyFolder{Store: r.Store, Log: r.log, Interval: 10 * time.Millisecond})
	r.awaitCount("select count(*) from tallies", 1)
	if counts := must(r.Store.Stats(t.Context())).Counts; counts["jobs_finished_total/ok"] != 3 {
		t.Errorf("the counts are %v", counts)
	}
}
