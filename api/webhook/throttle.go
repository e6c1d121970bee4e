package webhook

import (
	"net/http"
	"slices"
	"sync"
	"time"

	"example.com/kiln/store"
)

// throttleExpiry is how long after its pause a receiver that was not tried again stays throttled.
const throttleExpiry = time.Minute

// overloadStatuses are those with which a receiver says that it gets too many requests.
var overloadStatuses = []int{http.StatusTooManyRequests, http.StatusBadGateway, http.StatusGatewayTimeout}

// throttle slows down the tries to an overloaded receiver. That receiver gets a pause, and then one try at a time
// until it gives another status.
type throttle struct {
	mu          sync.Mutex
	pausedUntil map[store.Receiver]time.Time
}

// record notes a receiver's HTTP status, which is 0 if it did not answer.
func (t *throttle) record(receiver store.Receiver, status int, pause time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case slices.Contains(overloadStatuses, status):
		if t.pausedUntil == nil {
			t.pausedUntil = map[store.Receiver]time.Time{}
		}
		t.pausedUntil[receiver] = time.Now().Add(pause)
	case status != 0 && time.Now().After(t.pausedUntil[receiver]):
		delete(t.pausedUntil, receiver)
	}
}

// apply lowers the number of tries that each throttled receiver is to start.
func (t *throttle) apply(wanted map[store.Receiver]int, inFlight []store.Receiver) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for receiver, until := range t.pausedUntil {
		switch {
		case time.Since(until) > throttleExpiry:
			delete(t.pausedUntil, receiver)
		case wanted[receiver] == 0:
		case time.Now().Before(until) || slices.Contains(inFlight, receiver):
			delete(wanted, receiver)
		default:
			wanted[receiver] = 1
		}
	}
}
