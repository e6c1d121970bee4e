// Package inbox takes the submissions that producers enqueue in Redis, and answers them.
package inbox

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

	"example.com/kiln/internal/sleep"
	"example.com/kiln/internal/tracing"
	"example.com/kiln/jobs"
	"example.com/kiln/jobs/queue"
)

// Submit is both the type of the tasks that producers enqueue, and their queue.
const Submit = "kiln:submit"

const (
	// Producers send no notification, so their queue is polled.
	submitPoll        = 500 * time.Millisecond
	submitConcurrency = 4
	submitRetryPause  = 500 * time.Millisecond
	// submitGrace is how long a stopping node goes on with a task before it puts it back.
	submitGrace = 2 * time.Second
	// outageWindow is how long after a failed try a task's timeout is still put down to an outage.
	outageWindow = time.Minute
	// sweepInterval spaces the searches for secrets in the archive.
	sweepInterval = 10 * time.Minute
)

// Admit admits a producer's payload. It refuses with a *jobs.Problem; any other error is tried again.
type Admit func(ctx context.Context, taskID string, payload []byte) (jobs.BatchStatus, error)

// PostponedError says that one payload cannot be admitted yet, while others can. Its task goes back to asynq, and uses a retry.
type PostponedError struct {
	Reason string
	// After is the least time until the next try.
	After time.Duration
}

func (e *PostponedError) Error() string { return e.Reason }

func retryDelay(retried int, err error, _ *asynq.Task) time.Duration {
	if postponed, ok := errors.AsType[*PostponedError](err); ok {
		return max(postponed.After, time.Duration(retried*retried)*time.Second)
	}
	return time.Second
}

// Serve admits what producers enqueue, until ctx ends. A task's result is
// its batch, or else the problem that refused it, and then the task is archived.
func Serve(ctx context.Context, conn *queue.Conn, admit Admit) error {
	var sweeper sync.WaitGroup
	defer sweeper.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	sweeper.Go(func() { sweepPayloads(ctx, conn) })

	var lastOutage atomic.Int64
	eraser := newPayloadEraser()
	config := asynq.Config{
		Concurrency: submitConcurrency, Queues: map[string]int{Submit: 1},
		ShutdownTimeout: submitGrace,
		ErrorHandler:    eraser,
		RetryDelayFunc:  retryDelay,
		// A panic, a lost node or a deadline that has passed may never mend, so each uses one of the task's retries.
		IsFailure: func(err error) bool {
			inOutage := time.Since(time.Unix(lastOutage.Load(), 0)) < outageWindow
			return !inOutage || !errors.Is(err, context.DeadlineExceeded)
		},
	}
	return conn.Serve(ctx, config, queue.Polling{Interval: submitPoll}, func(ctx context.Context, task *asynq.Task) error {
		// The handler retries through an outage itself, since the producer may have allowed the task no retries.
		for {
			err := answer(ctx, conn, task, admit)
			if err == nil || errors.Is(err, asynq.SkipRetry) || errors.As(err, new(*PostponedError)) {
				return err
			}
			if ctx.Err() != nil {
				return ctx.Err()
			}
			lastOutage.Store(time.Now().Unix())
			conn.Log.WarnContext(ctx, "cannot admit a submission from Redis yet", "task", task.ResultWriter().TaskID(), "error", err)
			if !sleep.For(ctx, submitRetryPause) {
				return ctx.Err()
			}
		}
	}, eraser)
}

// sweepPayloads runs deleteArchivedSecrets now and then, until ctx ends.
func sweepPayloads(ctx context.Context, conn *queue.Conn) {
	for {
		if err := deleteArchivedSecrets(ctx, conn); err != nil && ctx.Err() == nil {
			conn.Log.WarnContext(ctx, "cannot search the archived submissions for secrets", "error", err)
		}
		if !sleep.For(ctx, sweepInterval) {
			return
		}
	}
}

func answer(ctx context.Context, conn *queue.Conn, task *asynq.Task, admit Admit) error {
	var result any
	var err error
	if task.Type() == Submit {
		result, err = admit(tracing.Continue(ctx, task.Headers()[tracing.Header]), task.ResultWriter().TaskID(), task.Payload())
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
	if err := writeResult(ctx, conn, task, encoded); err != nil {
		return err
	}
	return refusal
}

// writeResult stores the task's result, unless Redis was flushed and the task is gone. asynq's writer would then
// leave a key that can be neither read nor enqueued again.
func writeResult(ctx context.Context, conn *queue.Conn, task *asynq.Task, result []byte) error {
	if err := conn.Register(ctx, Submit); err != nil {
		return err
	}
	_, err := conn.Inspector.GetTaskInfo(Submit, task.ResultWriter().TaskID())
	if errors.Is(err, asynq.ErrTaskNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	_, err = task.ResultWriter().Write(result)
	return err
}
