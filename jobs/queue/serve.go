package queue

import (
	"context"
	"sync"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"

	"example.com/kiln/internal/sleep"
)

// Polling says when a server looks at an empty queue again: as soon as Conn.Wake wakes it, or else after Interval.
type Polling struct {
	// WakeKey may be empty. With one, Interval must be whole seconds.
	WakeKey  string
	Interval time.Duration
}

// Serve runs an asynq server until ctx ends, and returns once no handler is running.
// The hooks see every command that the server sends to Redis.
func (c *Conn) Serve(ctx context.Context, config asynq.Config, polling Polling, handle asynq.HandlerFunc, hooks ...redis.Hook) error {
	client := c.dial()
	defer client.Close()
	hook := fetchHook{serving: ctx, interval: polling.Interval, wait: func() { sleep.For(ctx, polling.Interval) }}
	if polling.WakeKey != "" {
		// Only closing its client ends a blocked command.
		waiter := c.dial()
		defer waiter.Close()
		defer context.AfterFunc(ctx, func() { _ = waiter.Close() })()
		hook.wait = func() { awaitToken(ctx, waiter, polling) }
	}
	client.AddHook(hook)
	for _, hook := range hooks {
		client.AddHook(hook)
	}
	config.Logger, config.LogLevel = asynqLog{c.Log}, asynq.WarnLevel
	// The hook does the waiting, so asynq's own pause is as short as it can be.
	config.TaskCheckInterval = time.Millisecond

	// asynq abandons a handler that outlasts the shutdown, so this lock counts the running ones.
	var handlers sync.RWMutex
	server := asynq.NewServerFromRedisClient(client, config)
	err := server.Start(asynq.HandlerFunc(func(ctx context.Context, task *asynq.Task) error {
		handlers.RLock()
		defer handlers.RUnlock()
		return handle(ctx, task)
	}))
	if err != nil {
		return err
	}
	<-ctx.Done()
	server.Shutdown()
	handlers.Lock()
	defer handlers.Unlock()
	return nil
}
