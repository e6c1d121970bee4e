package sandboxfusion

import (
	"crypto/sha256"
	"slices"
	"sync"
	"time"
)

const (
	// lastTry is the try after which verl scores a 504 as a failed test.
	lastTry = 3
	// retryWindow is well above verl's pauses between tries, of 1 s and 2 s.
	retryWindow = 15 * time.Second
)

// fingerprint identifies a request by its key and its body.
type fingerprint [sha256.Size]byte

// retries remembers the requests that were just shed, to tell which try a new one is.
type retries struct {
	mutex sync.Mutex
	shed  map[fingerprint][]shedTry
	swept time.Time
}

type shedTry struct {
	number int
	at     time.Time
}

// next returns the number of a request's try, from 1. Each shed try is followed by one more.
func (r *retries) next(request fingerprint, now time.Time) int {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	tries := r.recent(request, now)
	if len(tries) == 0 {
		return 1
	}
	// Equal requests cannot be told apart, so the one that is furthest along goes first.
	furthest := slices.MaxFunc(tries, func(a, b shedTry) int { return a.number - b.number })
	at := slices.Index(tries, furthest)
	r.shed[request] = slices.Delete(tries, at, at+1)
	return furthest.number + 1
}

func (r *retries) add(request fingerprint, number int, now time.Time) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.shed == nil {
		r.shed = map[fingerprint][]shedTry{}
	}
	if now.Sub(r.swept) > retryWindow {
		r.swept = now
		for other := range r.shed {
			r.recent(other, now)
		}
	}
	r.shed[request] = append(r.shed[request], shedTry{number, now})
}

// recent forgets a request's old tries, and returns the rest.
func (r *retries) recent(request fingerprint, now time.Time) []shedTry {
	tries := slices.DeleteFunc(r.shed[request], func(try shedTry) bool { return now.Sub(try.at) > retryWindow })
	if len(tries) == 0 {
		delete(r.shed, request)
	} else {
		r.shed[request] = tries
	}
	return tries
}
