// Package sandboxfusion speaks SandboxFusion's /run_code in front of kiln's one way in.
package sandboxfusion

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/kiln/jobs"
	"example.com/kiln/jobs/admit"
	"example.com/kiln/jobs/await"
)

// Config is what the routes work with.
type Config struct {
	Gate    *admit.Gate
	Watcher *await.Watcher
	Log     *slog.Logger
}

type handler struct {
	Config
	retries retries
	// slack is what verl allows for a request beyond its two timeouts.
	slack time.Duration
}

// New returns the routes under /sandboxfusion/. A path may hold an API key, so it must never be logged.
// A request whose context ends, as when the server stops, is shed for another node to take.
func New(config Config) http.Handler { return newHandler(config, 10*time.Second) }

func newHandler(config Config, slack time.Duration) http.Handler {
	config.Log = cmp.Or(config.Log, slog.Default())
	h, mux := &handler{Config: config, slack: slack}, http.NewServeMux()
	for _, prefix := range []string{"/sandboxfusion", "/sandboxfusion/{key}"} {
		mux.HandleFunc("POST "+prefix+"/run_code", h.runCode)
		mux.HandleFunc("GET "+prefix+"/v1/ping", func(w http.ResponseWriter, _ *http.Request) { answer(w, http.StatusOK, "pong") })
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		refuse(w, &jobs.Problem{Status: http.StatusNotFound, Detail: "kiln serves POST /sandboxfusion/KEY/run_code and GET /sandboxfusion/KEY/v1/ping"})
	})
	return mux
}

func (h *handler) runCode(w http.ResponseWriter, r *http.Request) {
	call, err := h.newCall(r)
	if err != nil {
		refuse(w, err)
		return
	}
	call.serve(r.Context(), w)
}

func (h *handler) newCall(r *http.Request) (*call, error) {
	c := &call{handler: h, began: time.Now(), token: r.PathValue("key")}
	if fields := strings.Fields(r.Header.Get("Authorization")); c.token == "" && len(fields) > 0 {
		c.token = fields[len(fields)-1] // EvalScope sends no "Bearer".
	}
	// An unknown key is refused before its body is read. If the store is away, the call tries again.
	ctx, cancel := context.WithTimeout(r.Context(), h.slack/2)
	defer cancel()
	if problem, refused := errors.AsType[*jobs.Problem](c.authenticate(ctx)); refused {
		return nil, problem
	}
	body, err := io.ReadAll(io.LimitReader(r.Body, jobs.MaxJobBytes+1))
	if err != nil {
		return nil, err
	}
	if len(body) > jobs.MaxJobBytes {
		return nil, &jobs.Problem{Status: http.StatusRequestEntityTooLarge, Detail: "the request is too large"}
	}
	if c.request, err = parseRequest(body); err != nil {
		return nil, err
	}
	if c.job, c.compiled, err = c.request.job(h.Gate.Languages); err != nil {
		return nil, err
	}
	c.fingerprint = sha256.Sum256(append(body, c.token...))
	c.try = h.retries.next(c.fingerprint, c.began)
	return c, nil
}

// refuse answers as FastAPI does: a list of faults for an invalid request, and else a sentence.
func refuse(w http.ResponseWriter, err error) {
	problem := &jobs.Problem{Status: http.StatusBadRequest, Detail: err.Error()}
	if invalid, ok := errors.AsType[*jobs.FieldError](err); ok {
		problem.Field = invalid.Field
	}
	if errors.As(err, &problem); problem.Status != http.StatusBadRequest {
		answer(w, problem.Status, map[string]string{"detail": problem.Detail})
		return
	}
	place := []string{"body"}
	if problem.Field != "" {
		place = append(place, fieldNames.Replace(problem.Field))
	}
	fault := map[string]any{"type": "value_error", "loc": place, "msg": problem.Detail}
	answer(w, http.StatusUnprocessableEntity, map[string]any{"detail": []any{fault}})
}

func answer(w http.ResponseWriter, status int, body any) {
	begin(w, status)
	write(w, body)
}

func begin(w http.ResponseWriter, status int) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
}

func write(w http.ResponseWriter, body any) {
	_ = json.MarshalWrite(w, body, jsontext.AllowInvalidUTF8(true), json.Deterministic(true)) // The client has gone.
}
