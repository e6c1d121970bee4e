// Package queue is the only code that knows asynq and Redis.
//
// Redis carries tickets to workers, submissions from producers, and hints that
// spare everyone from polling. Postgres holds the truth: tickets and hints may
// be lost or repeated at any moment, at no cost but a short delay.
package queue

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"syscall"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"
)

// Queue is a connection to Redis. It is safe for concurrent use.
type Queue struct {
	dial      func() *redis.Client
	redis     *redis.Client
	client    *asynq.Client
	inspector *asynq.Inspector
	hints     *hints
	log       *slog.Logger
}

var silenceRedis sync.Once

// Open connects to the Redis at url, whose forms are in docs/redis.md. log may be nil.
func Open(ctx context.Context, url string, log *slog.Logger) (*Queue, error) {
	if log == nil {
		log = slog.Default()
	}
	dial, err := dialer(url)
	if err != nil {
		return nil, fmt.Errorf("the Redis URL: %w", err)
	}
	client := dial()
	if err := client.Ping(ctx).Err(); err != nil {
		if hungUp := errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET); hungUp && client.Options().TLSConfig == nil {
			err = fmt.Errorf("the server hung up (%w); if it speaks TLS, the URL must start with rediss://", err)
		}
		return nil, errors.Join(fmt.Errorf("connect to Redis: %w", err), client.Close())
	}
	return &Queue{
		dial: dial, redis: client, log: log, hints: startHints(context.WithoutCancel(ctx), client),
		client: asynq.NewClientFromRedisClient(client), inspector: asynq.NewInspectorFromRedisClient(client),
	}, nil
}

// Ping says whether Redis answers.
func (q *Queue) Ping(ctx context.Context) error { return q.redis.Ping(ctx).Err() }

// Close sends the last hints and closes the connection. Consume and ServeSubmissions must have returned.
func (q *Queue) Close() error { return errors.Join(q.hints.close(), q.redis.Close()) }

const leaderKey = "kiln:leader"

var (
	leadScript = redis.NewScript(`
		local leader = redis.call("GET", KEYS[1])
		if leader and leader ~= ARGV[1] then return 0 end
		redis.call("SET", KEYS[1], ARGV[1], "PX", ARGV[2])
		return 1`)
	resignScript = redis.NewScript(`
		if redis.call("GET", KEYS[1]) == ARGV[1] then redis.call("DEL", KEYS[1]) end
		return 0`)
)

// Lead makes node the leader for term, unless another is. It only saves work:
// for a moment there may be two leaders, and whatever they do must allow for that.
func (q *Queue) Lead(ctx context.Context, node string, term time.Duration) (bool, error) {
	return leadScript.Run(ctx, q.redis, []string{leaderKey}, node, term.Milliseconds()).Bool()
}

// Resign ends node's term, if it is the leader.
func (q *Queue) Resign(ctx context.Context, node string) error {
	return resignScript.Run(ctx, q.redis, []string{leaderKey}, node).Err()
}

const queuesKey = "asynq:queues"

// list makes a queue known to asynq's inspectors. A client does that only once,
// so after a flush a producer could never again read its tasks' results.
func (q *Queue) list(ctx context.Context, name string) error {
	return q.redis.SAdd(ctx, queuesKey, name).Err()
}

// serve runs an asynq server until ctx ends, and returns once no handler is running.
func (q *Queue) serve(ctx context.Context, config asynq.Config, hook dequeueHook, handle asynq.HandlerFunc) error {
	client := q.dial()
	defer client.Close()
	hook.stop = ctx.Done()
	client.AddHook(hook)
	config.Logger, config.LogLevel = asynqLog{q.log}, asynq.WarnLevel

	// asynq abandons a handler that outstays its welcome, so they are counted here.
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

// The libraries report every failed try of an outage, which their callers here report once.
type (
	redisLog struct{}
	asynqLog struct{ log *slog.Logger }
)

func (redisLog) Printf(ctx context.Context, format string, args ...any) {
	slog.DebugContext(ctx, "go-redis", "message", fmt.Sprintf(format, args...))
}

func (l asynqLog) Debug(args ...any) { l.log.Debug("asynq", "message", fmt.Sprint(args...)) }
func (l asynqLog) Info(args ...any)  { l.Debug(args...) }
func (l asynqLog) Warn(args ...any)  { l.Debug(args...) }
func (l asynqLog) Error(args ...any) { l.log.Warn("asynq", "message", fmt.Sprint(args...)) }
func (l asynqLog) Fatal(args ...any) { l.Error(args...) }
