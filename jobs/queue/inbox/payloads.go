package inbox

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/hibiken/asynq"

	"example.com/kiln/jobs"
	"example.com/kiln/jobs/queue"
)

// payloadEraser keeps secrets out of asynq's archive, which holds a task for 90 days.
// asynq has no call that drops a payload, but it archives a task from the very
// bytes that it shows to its error handler, so those are overwritten with spaces.
type payloadEraser struct {
	// mu is there because a handler that asynq has abandoned may still be taking its copy.
	mu sync.RWMutex
}

// copyOf returns a payload that no erasure will touch.
func (e *payloadEraser) copyOf(task *asynq.Task) []byte {
	e.mu.RLock()
	defer e.mu.RUnlock()
	return bytes.Clone(task.Payload())
}

// HandleError erases the payload of a task that is about to be archived, unless
// running the task again may help and nothing in the payload looks like a secret.
func (e *payloadEraser) HandleError(ctx context.Context, task *asynq.Task, err error) {
	retried, _ := asynq.GetRetryCount(ctx)
	allowed, _ := asynq.GetMaxRetry(ctx)
	if retried < allowed && !errors.Is(err, asynq.SkipRetry) {
		return
	}
	refusal, refused := errors.AsType[*jobs.Problem](err)
	worthRunning := !refused || refusal.Status == http.StatusTooManyRequests || refusal.Status == http.StatusInternalServerError
	payload := task.Payload()
	if worthRunning && !mayHoldSecrets(payload) {
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	for i := range payload {
		payload[i] = ' '
	}
}

func isErased(payload []byte) bool { return len(bytes.TrimSpace(payload)) == 0 }

// mayHoldSecrets is false only for a JSON object that has no API key, and no name with "secret" in it.
func mayHoldSecrets(payload []byte) bool {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(payload), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if decoder.PeekKind() != '{' {
		return true
	}
	for {
		token, err := decoder.ReadToken()
		if err != nil {
			return !errors.Is(err, io.EOF)
		}
		if token.Kind() != '"' {
			continue
		}
		text := token.String()
		within, position := decoder.StackIndex(decoder.StackDepth())
		isName := within == '{' && position%2 == 1
		if isName && strings.Contains(strings.ToLower(text), "secret") || !isName && strings.HasPrefix(text, "kiln_") {
			return true
		}
	}
}

// deleteArchivedSecrets deletes the archived tasks that may hold secrets. They are those that no
// error handler saw: their node died, or an operator or an earlier kiln archived them.
func deleteArchivedSecrets(ctx context.Context, conn *queue.Conn) error {
	// A page is in memory with all of its payloads.
	const pageSize = 4
	if err := conn.Register(ctx, Submit); err != nil {
		return err
	}
	var exposed []string
	for page := 1; ctx.Err() == nil; page++ {
		tasks, err := conn.Inspector.ListArchivedTasks(Submit, asynq.Page(page), asynq.PageSize(pageSize))
		if err != nil {
			return err
		}
		if len(tasks) == 0 {
			break
		}
		for _, task := range tasks {
			if !isErased(task.Payload) && mayHoldSecrets(task.Payload) {
				exposed = append(exposed, task.ID)
			}
		}
	}
	for _, id := range exposed {
		if err := conn.Inspector.DeleteTask(Submit, id); err != nil && !errors.Is(err, asynq.ErrTaskNotFound) {
			return err
		}
	}
	return nil
}
