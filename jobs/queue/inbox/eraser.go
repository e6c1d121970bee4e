package inbox

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"

	"example.com/kiln/jobs"
)

// markLifetime outlasts a task's lease, after which asynq no longer tries to archive the task.
const markLifetime = time.Minute

// payloadEraser keeps secrets out of asynq's archive, which holds a task for 90 days.
//
// asynq has no call that drops a payload, and a task's own bytes must not change, since asynq's heartbeat
// reads them at any time. So the eraser has two parts. As asynq's error handler, it marks a task that is
// about to be archived. As a hook on the Redis client, it then overwrites the payload with spaces in the
// command that stores the task, which has a copy of its own.
type payloadEraser struct {
	mu sync.Mutex
	// marked holds the payloads to erase, by task id.
	marked map[string][]byte
}

func newPayloadEraser() *payloadEraser { return &payloadEraser{marked: map[string][]byte{}} }

// HandleError marks a task that is about to be archived, unless running the
// task again may help and nothing in its payload looks like a secret.
func (e *payloadEraser) HandleError(ctx context.Context, task *asynq.Task, err error) {
	retried, _ := asynq.GetRetryCount(ctx)
	allowed, _ := asynq.GetMaxRetry(ctx)
	if retried < allowed && !errors.Is(err, asynq.SkipRetry) {
		return
	}
	refusal, refused := errors.AsType[*jobs.Problem](err)
	worthRunning := !refused || refusal.Status == http.StatusTooManyRequests || refusal.Status == http.StatusInternalServerError
	if worthRunning && !mayHoldSecrets(task.Payload()) {
		return
	}
	id, _ := asynq.GetTaskID(ctx)
	e.mu.Lock()
	defer e.mu.Unlock()
	e.marked[id] = task.Payload()
	time.AfterFunc(markLifetime, func() { e.unmark(id) })
}

func (e *payloadEraser) unmark(id string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(e.marked, id)
}

// ProcessHook erases the payload in each script that stores a marked task, until one succeeds.
func (e *payloadEraser) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		id, erased := e.erase(cmd)
		err := next(ctx, cmd)
		if erased && err == nil {
			e.unmark(id)
		}
		return err
	}
}

// erase looks for a script whose arguments have a marked task's id, and then the encoded task.
func (e *payloadEraser) erase(cmd redis.Cmder) (id string, erased bool) {
	if !strings.HasPrefix(cmd.Name(), "eval") {
		return "", false
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	args := cmd.Args()
	for i := 1; i < len(args); i++ {
		id, isText := args[i-1].(string)
		encoded, isBytes := args[i].([]byte)
		if payload, marked := e.marked[id]; isText && isBytes && marked {
			blankField(encoded, payload)
			return id, true
		}
	}
	return "", false
}

// blankField overwrites a field of a protobuf message with spaces. It searches for
// the value together with its length, so that a short value matches no other part of the message.
func blankField(message, value []byte) {
	length := binary.AppendUvarint(nil, uint64(len(value)))
	start := bytes.Index(message, slices.Concat(length, value))
	if start < 0 {
		return
	}
	for i := range value {
		message[start+len(length)+i] = ' '
	}
}

func (*payloadEraser) DialHook(next redis.DialHook) redis.DialHook { return next }

func (*payloadEraser) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}
