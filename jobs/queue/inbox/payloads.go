package inbox

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/hibiken/asynq"

	"example.com/kiln/jobs/queue"
)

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
