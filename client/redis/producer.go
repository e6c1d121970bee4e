// Package redis submits batches straight to kiln's Redis, with no HTTP server
// between. Access to Redis is the credential, so it is for the operator's own
// producers. Results are read with package client, by webhook or from Postgres.
package redis

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/hibiken/asynq"
	goredis "github.com/redis/go-redis/v9"

	"example.com/kiln/internal/sleep"
	"example.com/kiln/jobs"
)

// inbox names both the queue and the task's type.
const inbox = "kiln:submit"

const (
	answerRetention = time.Hour
	maxPoll         = time.Second
)

// Submission is a batch to submit through Redis. Its jobs cannot have secrets, since Redis stores payloads in the
// clear.
type Submission struct {
	jobs.Batch
	// Tenant is a tenant's name, if not the default one.
	Tenant string `json:"tenant,omitzero"`
	// IdempotencyKey makes the submission safe to repeat from another process.
	IdempotencyKey string `json:"idempotency_key,omitzero"`
}

// Producer submits batches. It is safe for concurrent use.
type Producer struct {
	tasks     *asynq.Client
	inspector *asynq.Inspector
}

// NewProducer returns a producer that uses the Redis client. The caller still closes that client.
func NewProducer(redis goredis.UniversalClient) *Producer {
	return &Producer{tasks: asynq.NewClientFromRedisClient(redis), inspector: asynq.NewInspectorFromRedisClient(redis)}
}

// Enqueue leaves a submission in Redis and returns its task's id. Until kiln
// admits the batch, it is only as durable as Redis is.
func (p *Producer) Enqueue(ctx context.Context, submission Submission) (string, error) {
	id := rand.Text()
	return id, p.enqueue(ctx, id, submission)
}

func (p *Producer) enqueue(ctx context.Context, id string, submission Submission) error {
	payload, err := json.Marshal(submission, json.Deterministic(true))
	if err != nil {
		return err
	}
	_, err = p.tasks.EnqueueContext(ctx, asynq.NewTask(inbox, payload), asynq.Queue(inbox), asynq.TaskID(id), asynq.Retention(answerRetention))
	if errors.Is(err, asynq.ErrTaskIDConflict) {
		// go-redis repeated a call whose reply was lost.
		return nil
	}
	return err
}

// Submit returns once the batch is in Postgres, where it cannot be lost. If
// Redis is emptied first, it enqueues the batch again. A refusal is a *jobs.Problem.
func (p *Producer) Submit(ctx context.Context, submission Submission) (jobs.BatchStatus, error) {
	id, err := p.Enqueue(ctx, submission)
	for pause := 5 * time.Millisecond; err == nil; pause = min(2*pause, maxPoll) {
		if !sleep.For(ctx, pause) {
			return jobs.BatchStatus{}, ctx.Err()
		}
		var task *asynq.TaskInfo
		task, err = p.inspector.GetTaskInfo(inbox, id)
		switch {
		case errors.Is(err, asynq.ErrTaskNotFound), errors.Is(err, asynq.ErrQueueNotFound):
			// The task's id is the default idempotency key, so this admits nothing twice.
			err = p.enqueue(ctx, id, submission)
		case err != nil:
		case len(task.Result) > 0:
			return parseAnswer(task.Result)
		case task.State == asynq.TaskStateArchived:
			err = errors.New(task.LastErr)
		}
	}
	return jobs.BatchStatus{}, fmt.Errorf("submit through Redis: %w", err)
}

func parseAnswer(answer []byte) (batch jobs.BatchStatus, err error) {
	var problem jobs.Problem
	if err := json.Unmarshal(answer, &problem); err == nil && problem.Status != 0 {
		return batch, &problem
	}
	err = json.Unmarshal(answer, &batch)
	return batch, err
}
