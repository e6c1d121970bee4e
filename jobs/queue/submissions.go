package queue

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"

	"example.com/kiln/jobs"
)

// Submit is both the type of the tasks that producers enqueue, and their queue.
const Submit = "kiln:submit"

const (
	// Producers ring no bell, so their queue is polled.
	submitPoll        = 500 * time.Millisecond
	submitConcurrency = 4
	submitRetryPause  = 500 * time.Millisecond
	// submitGrace is how long a stopping node goes on with a task before it puts it back.
	submitGrace = 2 * time.Second
)

// Admit admits a producer's payload. It refuses with a *jobs.Problem; any other error is tried again.
type Admit func(ctx context.Context, taskID string, payload []byte) (jobs.BatchStatus, error)

// ServeSubmissions admits what producers enqueue, until ctx ends. A task's result is
// its batch, or else the problem that refused it, and then the task is archived.
func (q *Queue) ServeSubmissions(ctx context.Context, admit Admit) error {
	config := asynq.Config{
		Concurrency: submitConcurrency, Queues: map[string]int{Submit: 1},
		TaskCheckInterval: time.Millisecond, ShutdownTimeout: submitGrace,
		RetryDelayFunc: func(int, error, *asynq.Task) time.Duration { return time.Second },
		IsFailure:      func(err error) bool { return errors.Is(err, asynq.SkipRetry) },
	}
	return q.serve(ctx, config, dequeueHook{patience: submitPoll}, func(ctx context.Context, task *asynq.Task) error {
		// The task is held through an outage, since its producer may have allowed it no retries.
		for {
			err := q.answer(ctx, task, admit)
			if err == nil || errors.Is(err, asynq.SkipRetry) {
				return err
			}
			q.log.WarnContext(ctx, "cannot admit a submission from Redis yet", "task", task.ResultWriter().TaskID(), "error", err)
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-time.After(submitRetryPause):
			}
		}
	})
}

// answerScript also lists the queue, as list does. It leaves alone a task that a flush has
// taken: asynq's own writer would leave a key that can be neither read nor enqueued again.
var answerScript = redis.NewScript(`
	redis.call("SADD", KEYS[1], ARGV[1])
	if redis.call("EXISTS", KEYS[2]) == 1 then redis.call("HSET", KEYS[2], "result", ARGV[2]) end
	return 0`)

func (q *Queue) answer(ctx context.Context, task *asynq.Task, admit Admit) error {
	var result any
	var err error
	if task.Type() == Submit {
		result, err = admit(ctx, task.ResultWriter().TaskID(), task.Payload())
	} else {
		err = &jobs.Problem{Title: "Bad Request", Status: http.StatusBadRequest, Detail: "the task's type must be " + Submit}
	}
	var refusal error
	if problem, ok := errors.AsType[*jobs.Problem](err); ok {
		// asynq cannot store an error that is not UTF-8.
		result, refusal = problem, fmt.Errorf("%s: %w", jobs.AsText([]byte(problem.Detail)), asynq.SkipRetry)
	} else if err != nil {
		return err
	}
	encoded, err := json.Marshal(result, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	keys := []string{queuesKey, "asynq:{" + Submit + "}:t:" + task.ResultWriter().TaskID()}
	if err := answerScript.Run(ctx, q.redis, keys, Submit, encoded).Err(); err != nil {
		return err
	}
	return refusal
}
