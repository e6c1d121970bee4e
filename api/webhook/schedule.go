package webhook

import (
	"math/rand/v2"
	"time"

	"example.com/kiln/internal/retryafter"
)

// Schedule says when an event is tried again.
type Schedule struct {
	// The pause after the first failure is about First. It doubles with each, up to Longest.
	First, Longest time.Duration
	// GiveUpAfter is the age from which a failure is the last.
	GiveUpAfter time.Duration
}

// DefaultSchedule makes about 27 tries in three days.
var DefaultSchedule = Schedule{First: time.Second, Longest: 6 * time.Hour, GiveUpAfter: 72 * time.Hour}

// maxRetryAfter bounds the pause that a receiver can ask for.
const maxRetryAfter = 24 * time.Hour

// pause returns how long to wait before the next try, given the number of failures before this one. It is never
// less than retryAfter.
func (s Schedule) pause(earlierFailures int, retryAfter time.Duration) time.Duration {
	pause := s.First
	for i := 0; i < earlierFailures && pause < s.Longest; i++ {
		pause *= 2
	}
	pause = min(pause, s.Longest)
	// Events that failed together must not all come back together, even when told the same time.
	return max(pause*3/4+rand.N(pause/2+1), retryAfter+rand.N(retryAfter/10+1))
}

// parseRetryAfter bounds what a receiver asks for.
func parseRetryAfter(header string, now time.Time) time.Duration {
	return min(retryafter.Parse(header, now), maxRetryAfter)
}
