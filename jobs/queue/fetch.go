package queue

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/kiln/internal/sleep"
)

// errorPause spaces the tries of an outage.
const errorPause = 250 * time.Millisecond

// fetchHook gives asynq's fetch loop two things that it lacks: a way to be woken, and a pause
// after an error. The fetch is the only script of asynq's that answers nil, which means an empty
// queue. If a later asynq fetches in another way, the hook does nothing and the loop polls.
type fetchHook struct {
	// serving ends when the server is told to stop.
	serving  context.Context
	interval time.Duration
	// wait returns when the queue may have a task, and after interval at the latest.
	wait func()
}

func (h fetchHook) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		err := next(ctx, cmd)
		if !strings.HasPrefix(cmd.Name(), "eval") {
			return err
		}
		// The command holds the end of the task's lease, so it is repeated for one interval at most.
		deadline := time.Now().Add(h.interval)
		for errors.Is(err, redis.Nil) {
			h.wait()
			if h.serving.Err() != nil || !time.Now().Before(deadline) {
				return err
			}
			cmd.SetErr(nil)
			err = next(ctx, cmd)
		}
		if err != nil && !redis.HasErrorPrefix(err, "NOSCRIPT") {
			sleep.For(h.serving, errorPause)
		}
		return err
	}
}

func (fetchHook) DialHook(next redis.DialHook) redis.DialHook { return next }

func (fetchHook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}
