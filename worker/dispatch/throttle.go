package dispatch

import (
	"context"
	"time"
)

// restFactor keeps a throttled read to a fifth of the dispatcher's time.
const restFactor = 4

// throttle spaces a read whose cost grows with the fleet or the backlog. After each, it rests restFactor times as long as that took.
type throttle struct {
	// due says that the read is wanted.
	due       bool
	restUntil time.Time
}

// now wants the read, with no rest before it.
func (t *throttle) now() { *t = throttle{due: true} }

// run does the read if it is due and has rested. The read may make it due again. The rest that follows is at most longest.
func (t *throttle) run(ctx context.Context, longest time.Duration, read func(context.Context) error) error {
	began := time.Now()
	if !t.due || began.Before(t.restUntil) {
		return nil
	}
	t.due = false
	err := read(ctx)
	t.restUntil = time.Now().Add(min(restFactor*time.Since(began), longest))
	return err
}

// rested returns a channel that receives when a read that is due may run.
func (t *throttle) rested() <-chan time.Time {
	if !t.due {
		return nil
	}
	return time.After(time.Until(t.restUntil))
}
