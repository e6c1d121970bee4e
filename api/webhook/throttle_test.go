package webhook

import (
	"testing"
	"testing/synctest"
	"time"

	"example.com/kiln/store"
)

func TestAnOverloadedReceiverGetsAPauseAndThenOneTryAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var limiter throttle
		busy, other := store.Receiver{ID: 1}, store.Receiver{ID: 2}
		expect := func(want int, inFlight ...store.Receiver) {
			t.Helper()
			wanted := map[store.Receiver]int{busy: 8, other: 8}
			limiter.apply(wanted, inFlight)
			if wanted[busy] != want || wanted[other] != 8 {
				t.Errorf("%v may start, want %d and 8", wanted, want)
			}
		}
		limiter.record(busy, 500, time.Second)
		expect(8)
		for _, status := range []int{429, 502, 504} {
			limiter.record(busy, status, time.Second)
			limiter.record(busy, 200, time.Second) // A try that was under way.
			expect(0)
			time.Sleep(2 * time.Second)
			expect(1)
			expect(0, busy)
			limiter.record(busy, 200, time.Second)
			expect(8)
		}
	})
}
