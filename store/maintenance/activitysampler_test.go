package maintenance

import (
	"testing"
	"time"

	"example.com/kiln/store"
)

func TestTheQueueIsSampled(t *testing.T) {
	r := newRig(t)
	r.admit(store.Submission{})
	r.start(ActivitySampler{Store: r.Store, Log: r.log})
	r.awaitCount("select count(*) from activity where queued = 1", 1)
}

func TestASlowSampleDelaysTheNext(t *testing.T) {
	start := time.Unix(0, 0)
	for last, want := range map[time.Duration]time.Duration{0: 5 * time.Second, time.Second: 25 * time.Second, time.Hour: 65 * time.Second} {
		if got := nextSample(start.Add(time.Second), last).Sub(start); got != want {
			t.Errorf("after a sample that took %s, the next is at %s, want %s", last, got, want)
		}
	}
}
