package sandboxfusion

import (
	"crypto/sha256"
	"maps"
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

func fingerprintOf(key string, body []byte) fingerprint {
	sum := sha256.Sum256(body)
	return sha256.Sum256(append(sum[:], key...))
}

// retries remembers the requests that were just shed, to tell which try a new one is. Equal requests cannot be
// told apart, so each counts as the one with the most tries. A request may therefore be kept alive one try early,
// but is never shed once too often.
type retries struct {
	mutex sync.Mutex
	shed  map[fingerprint]shedTry
	swept time.Time
}

type shedTry struct {
	number int
	at     time.Time
}

// numberAt is 0 once the try is too old for another to follow it.
func (t shedTry) numberAt(now time.Time) int {
	if now.Sub(t.at) > retryWindow {
		return 0
	}
	return t.number
}

// next returns the number of a request's try, from 1.
func (r *retries) next(request fingerprint, now time.Time) int {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.shed[request].numberAt(now) + 1
}

func (r *retries) add(request fingerprint, number int, now time.Time) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.shed == nil {
		r.shed = map[fingerprint]shedTry{}
	}
	if now.Sub(r.swept) > retryWindow {
		r.swept = now
		maps.DeleteFunc(r.shed, func(_ fingerprint, try shedTry) bool { return try.numberAt(now) == 0 })
	}
	r.shed[request] = shedTry{max(number, r.shed[request].numberAt(now)), now}
}
