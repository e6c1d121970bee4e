// Package queue connects kiln to Redis. It and the packages beneath it are the only code that knows Redis and asynq.
//
// Redis carries tickets to workers (tickets), submissions from producers (inbox), live output (output),
// calls to held sandboxes (relay, livecall), the leader's lease (leader) and notifications that spare everyone
// from polling (notify). Postgres holds the truth: all that kiln puts in Redis may be lost or repeated,
// at no cost but a short delay.
package queue

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"syscall"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"
)

// Conn is a connection to Redis. It is safe for concurrent use.
type Conn struct {
	Redis     *redis.Client
	Client    *asynq.Client
	Inspector *asynq.Inspector
	Log       *slog.Logger

	dial func() *redis.Client
}

// Open connects to the Redis at url, whose forms are in docs/redis.md. log may be nil.
func Open(ctx context.Context, url string, log *slog.Logger) (*Conn, error) {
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
	return &Conn{
		Redis: client, Client: asynq.NewClientFromRedisClient(client), Inspector: asynq.NewInspectorFromRedisClient(client),
		Log: log, dial: dial,
	}, nil
}

// Ping says whether Redis answers.
func (c *Conn) Ping(ctx context.Context) error { return c.Redis.Ping(ctx).Err() }

// Close closes the connection. Every call of Serve must have returned.
func (c *Conn) Close() error { return c.Redis.Close() }

// Register makes a queue known to asynq's inspectors. An asynq client registers a queue only at its
// first enqueue, so after Redis is flushed nobody could inspect the queue again. Register therefore
// has a new client enqueue a task, and deletes that task.
func (c *Conn) Register(ctx context.Context, name string) error {
	const never = 100 * 365 * 24 * time.Hour
	names, err := c.Inspector.Queues()
	if err != nil || slices.Contains(names, name) {
		return err
	}
	client := asynq.NewClientFromRedisClient(c.Redis)
	task, err := client.EnqueueContext(ctx, asynq.NewTask("kiln:register", nil), asynq.Queue(name), asynq.ProcessIn(never))
	if err != nil {
		return err
	}
	return c.Inspector.DeleteTask(name, task.ID)
}
