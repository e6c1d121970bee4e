package queue

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/hibiken/asynq"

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
	// outageMemory is how long after a failed try a task's timeout is still put down to an outage.
	outageMemory = time.Minute
	// sweepInterval spaces the searches for secrets in the archive.
	sweepInterval = 10 * time.Minute
)

// Admit admits a producer's payload. It refuses with a *jobs.Problem; any other error is tried again.
type Admit func(ctx context.Context, taskID string, payload []byte) (jobs.BatchStatus, error)

// ServeSubmissions admits what producers enqueue, until ctx ends. A task's result is
// its batch, or else the problem that refused it, and then the task is archived.
func (q *Queue) ServeSubmissions(ctx context.Context, admit Admit) error {
	var sweeper sync.WaitGroup
	defer sweeper.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	sweeper.Go(func() { q.sweepPayloads(ctx) })

	var lastOutage atomic.Int64
	eraser := &payloadEraser{}
	config := asynq.Config{
		Concurrency: submitConcurrency, Queues: map[string]int{Submit: 1},
		TaskCheckInterval: time.Millisecond, ShutdownTimeout: submitGrace,
		ErrorHandler:   eraser,
		RetryDelayFunc: func(int, error, *asynq.Task) time.Duration { return time.Second },
		// A panic, a lost node or a deadline that has passed may never mend, so each uses one of the task's retries.
		IsFailure: func(err error) bool {
			inOutage := time.Since(time.Unix(lastOutage.Load(), 0)) < outageMemory
			return !inOutage || !errors.Is(err, context.DeadlineExceeded)
		},
	}
	return q.serve(ctx, config, dequeueHook{patience: submitPoll}, func(ctx context.Context, task *asynq.Task) error {
		payload := eraser.copyOf(task)
		if ctx.Err() != nil {
			return ctx.Err() // The payload may have been erased.
		}
		// The task is held through an outage, since its producer may have allowed it no retries.
		for {
			err := q.answer(ctx, task, payload, admit)
			if err == nil || errors.Is(err, asynq.SkipRetry) {
				return err
			}
			if ctx.Err() != nil {
				return ctx.Err()
			}
			lastOutage.Store(time.Now().Unix())
			q.log.WarnContext(ctx, "cannot admit a submission from Redis yet", "task", task.ResultWriter().TaskID(), "error", err)
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-time.After(submitRetryPause):
			}
		}
	})
}

// sweepPayloads runs deleteArchivedSecrets now and then, until ctx ends.
func (q *Queue) sweepPayloads(ctx context.Context) {
	for {
		if err := q.deleteArchivedSecrets(ctx); err != nil && ctx.Err() == nil {
			q.log.WarnContext(ctx, "cannot search the archived submissions for secrets", "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(sweepInterval):
		}
	}
}

func (q *Queue) answer(ctx context.Context, task *asynq.Task, payload []byte, admit Admit) error {
	var result any
	var err error
	if task.Type() == Submit {
		result, err = admit(ctx, task.ResultWriter().TaskID(), payload)
	} else {
		err = &jobs.Problem{Title: "Bad Request", Status: http.StatusBadRequest, Detail: "the task's type must be " + Submit}
	}
	var refusal error
	if problem, ok := errors.AsType[*jobs.Problem](err); ok {
		// asynq cannot store an error that is not UTF-8.
		cause := &jobs.Problem{Status: problem.Status, Detail: jobs.AsText([]byte(problem.Detail))}
		result, refusal = problem, fmt.Errorf("%w: %w", cause, asynq.SkipRetry)
	} else if err != nil {
		return err
	}
	encoded, err := json.Marshal(result, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	if err := q.writeResult(ctx, task, encoded); err != nil {
		return err
	}
	return refusal
}

// writeResult leaves alone a task that a flush has taken: asynq's writer would
// leave a key that can be neither read nor enqueued again.
func (q *Queue) writeResult(ctx context.Context, task *asynq.Task, result []byte) error {
	if err := q.ensureListed(ctx, Submit); err != nil {
		return err
	}
	_, err := q.inspector.GetTaskInfo(Submit, task.ResultWriter().TaskID())
	if errors.Is(err, asynq.ErrTaskNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	_, err = task.ResultWriter().Write(result)
	return err
}
