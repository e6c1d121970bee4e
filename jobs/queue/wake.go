package queue

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/kiln/internal/sleep"
)

// tokenLifetime removes the list of a queue that is no longer used.
const tokenLifetime = time.Minute

// Wake makes up to count of the idle servers whose Polling has this WakeKey look at their queue. Unlike a notification,
// it leaves the others asleep. Each takes a token from a list, which keeps at most servers of them for those that are busy.
func (c *Conn) Wake(ctx context.Context, key string, count, servers int) error {
	_, err := c.Redis.Pipelined(ctx, func(pipe redis.Pipeliner) error {
		pipe.LPush(ctx, key, slices.Repeat([]any{""}, min(count, servers))...)
		pipe.LTrim(ctx, key, 0, int64(servers)-1)
		pipe.Expire(ctx, key, tokenLifetime)
		return nil
	})
	return err
}

// awaitToken returns when it has taken a token of Wake's, after polling's interval, or when client is closed.
func awaitToken(ctx context.Context, client *redis.Client, polling Polling) {
	// The deadline is for a link that has gone silent.
	waiting, cancel := context.WithTimeout(ctx, 2*polling.Interval)
	defer cancel()
	if err := client.BLPop(waiting, polling.Interval, polling.WakeKey).Err(); err != nil && !errors.Is(err, redis.Nil) {
		sleep.For(ctx, errorPause)
	}
}
