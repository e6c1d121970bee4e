package interpreter

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/kiln/api/e2b/internal/protocol"
	"example.com/kiln/jobs"
)

const (
	maxRequestBytes = 32 << 20
	keepalive       = 5 * time.Second
)

type executeRequest struct {
	Code      string            `json:"code"`
	ContextID string            `json:"context_id"`
	Language  string            `json:"language"`
	EnvVars   map[string]string `json:"env_vars"`
}

// line is one line of the answer.
type line map[string]any

func startCode(ctx context.Context, r *http.Request, box protocol.Sandbox) (*client, error) {
	release, err := box.AwaitTurn(r)
	if err != nil {
		return nil, err
	}
	defer release()
	var body executeRequest
	if err := protocol.ReadJSON(r, box.Tenant, maxRequestBytes, &body); err != nil {
		return nil, err
	}
	if body.ContextID != "" && body.Language != "" {
		return nil, protocol.Refusal(http.StatusBadRequest, "give context_id or language, but not both")
	}
	wanted := request{Action: "run", Context: body.ContextID, Language: body.Language, Code: jobs.Digest([]byte(body.Code))}
	return start(ctx, box, wanted, body.Code, body.EnvVars)
}

// execute runs code, and answers with JSON Lines as it goes. If the client hangs up, the code is interrupted.
func execute(w http.ResponseWriter, r *http.Request, box protocol.Sandbox) error {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	c, err := startCode(ctx, r, box)
	if err != nil {
		return err
	}

	begun := false
	send := func(message line) error {
		if !begun {
			w.Header().Set("Content-Type", "application/x-ndjson")
			w.Header().Set("X-Accel-Buffering", "no")
		}
		begun = true
		text, err := json.Marshal(message, protocol.Encoding, jsontext.EscapeForJS(true))
		if err == nil {
			_, err = w.Write(append(escapeNextLine(text), '\n'))
		}
		return errors.Join(err, http.NewResponseController(w).Flush())
	}
	err = protocol.Relay(ctx, c.next, func(e event) error { return send(lineOf(e)) }, keepalive, func() error { return send(line{"type": "keepalive"}) })
	if err == nil {
		err = box.Confirm(ctx)
	}
	if err == nil {
		_ = send(line{"type": "end_of_execution"}) // It fails only if the client has gone.
		return nil
	}
	if !protocol.HasEnded(err) {
		c.stop(ctx)
	}
	if !begun {
		return err
	}
	if failure, ok := errors.AsType[*jobs.Problem](err); ok && failure.Status == http.StatusInternalServerError {
		_ = send(lineOf(event{Type: "error", Name: "InterpreterError", Value: failure.Detail}))
		return nil
	}
	panic(http.ErrAbortHandler) // The SDKs then ask whether the sandbox still runs.
}

// escapeNextLine escapes U+0085, at which Python's client would split the line. EscapeForJS sees to the other such characters.
func escapeNextLine(text []byte) []byte {
	return bytes.ReplaceAll(text, []byte("\u0085"), []byte(`\u0085`))
}

func lineOf(e event) line {
	switch e.Type {
	case "started":
		return line{"type": "number_of_executions", "execution_count": e.Count}
	case "stdout", "stderr":
		return line{"type": e.Type, "text": e.Text, "timestamp": time.Now().UnixNano()}
	case "error":
		return line{"type": "error", "name": e.Name, "value": e.Value, "traceback": e.Traceback}
	case "display":
		return resultOf(e)
	}
	return line{"type": "keepalive"}
}

// formats has E2B's name for each MIME type that it knows.
var formats = map[string]string{
	"text/plain": "text", "text/html": "html", "text/markdown": "markdown", "text/latex": "latex",
	"image/svg+xml": "svg", "image/png": "png", "image/jpeg": "jpeg", "application/pdf": "pdf",
	"application/json": "json", "application/javascript": "javascript",
	"application/vnd.kiln.table+json": "data", "application/vnd.kiln.chart+json": "chart",
}

func resultOf(e event) line {
	result, extra := line{"type": "result", "is_main_result": e.Main}, line{}
	for mimeType, value := range e.Data {
		if name, known := formats[mimeType]; known {
			result[name] = value
		} else {
			extra[mimeType] = value
		}
	}
	if len(extra) > 0 {
		result["extra"] = extra
	}
	// E2B gives a string's value without the quotes that a kernel prints around it.
	var text string
	if json.Unmarshal(e.Data["text/plain"], &text) == nil && len(text) >= 2 && text[0] == text[len(text)-1] && (text[0] == '\'' || text[0] == '"') {
		result["text"] = text[1 : len(text)-1]
	}
	return result
}
