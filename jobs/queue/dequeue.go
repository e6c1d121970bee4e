package queue

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// errorPause spaces the tries of an outage.
const errorPause = 250 * time.Millisecond

// dequeueHook gives asynq's fetch loop two things that it lacks: a way to be
// woken, and a pause after an error. If a later asynq fetches in another way,
// the hook does nothing and the loop polls.
type dequeueHook struct {
	// An empty queue is asked again when bell rings, or else after patience.
	bell     <-chan struct{}
	patience time.Duration
	stop     <-chan struct{}
}

func (h dequeueHook) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if !isDequeue(cmd) {
			return next(ctx, cmd)
		}
		// A ring from before this look is answered by it.
		select {
		case <-h.bell:
		default:
		}
		// The command holds the end of the task's lease, so rings must not keep it in use for long.
		deadline := time.Now().Add(h.patience)
		err := next(ctx, cmd)
		for errors.Is(err, redis.Nil) && time.Now().Before(deadline) && h.wait(h.bell, time.Until(deadline)) {
			cmd.SetErr(nil)
			err = next(ctx, cmd)
		}
		if err != nil && !errors.Is(err, redis.Nil) && !redis.HasErrorPrefix(err, "NOSCRIPT") {
			h.wait(nil, errorPause)
		}
		return err
	}
}

// wait says whether the bell rang.
func (h dequeueHook) wait(bell <-chan struct{}, limit time.Duration) bool {
	select {
	case <-bell:
		return true
	case <-h.stop:
	case <-time.After(limit):
	}
	return false
}

// isDequeue knows the script by its first two keys.
func isDequeue(cmd redis.Cmder) bool {
	args := cmd.Args()
	if len(args) < 5 || !strings.HasPrefix(cmd.Name(), "eval") {
		return false
	}
	first, _ := args[3].(string)
	second, _ := args[4].(string)
	return strings.HasSuffix(first, ":pending") && strings.HasSuffix(second, ":paused")
}

func (dequeueHook) DialHook(next redis.DialHook) redis.DialHook { return next }

func (dequeueHook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}
