package webhook

import (
	"net/http"
	"slices"
	"sync"
	"time"

	"example.com/kiln/store"
)

// throttleMemory is how long after its pause a receiver that was not tried again stays throttled.
const throttleMemory = time.Minute

// overloadStatuses are those with which a receiver says that it gets too many requests.
var overloadStatuses = []int{http.StatusTooManyRequests, http.StatusBadGateway, http.StatusGatewayTimeout}

// throttle spares receivers that are overloaded. Such a receiver gets a pause,
// and then one try at a time until it gives another answer.
type throttle struct {
	mu          sync.Mutex
	pausedUntil map[store.Receiver]time.Time
}

// note takes in a receiver's status, which is 0 if it gave none.
func (t *throttle) note(receiver store.Receiver, status int, pause time.Duration) {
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

// apply lowers the numbers of tries that are to start beside those under way.
func (t *throttle) apply(wanted map[store.Receiver]int, underWay []store.Receiver) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for receiver, until := range t.pausedUntil {
		switch {
		case time.Since(until) > throttleMemory:
			delete(t.pausedUntil, receiver)
		case wanted[receiver] == 0:
		case time.Now().Before(until) || slices.Contains(underWay, receiver):
			delete(wanted, receiver)
		default:
			wanted[receiver] = 1
		}
	}
}
