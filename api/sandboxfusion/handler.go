// Package sandboxfusion translates SandboxFusion's /run_code into kiln's jobs.
package sandboxfusion

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"example.com/kiln/api/admit"
	"example.com/kiln/api/watch"
	"example.com/kiln/internal/jsonstream"
	"example.com/kiln/jobs"
	"example.com/kiln/store"
)

// Config holds the routes' dependencies.
type Config struct {
	Gate    *admit.Gate
	Watcher *watch.Watcher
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
	c := &call{handler: h, began: time.Now(), token: r.PathValue("key"), release: func() {}}
	if fields := strings.Fields(r.Header.Get("Authorization")); c.token == "" && len(fields) > 0 {
		c.token = fields[len(fields)-1] // EvalScope sends no "Bearer".
	}
	defer func() { c.release() }()
	if err := c.read(r); err != nil {
		refuse(w, c.problemOf(err))
		return
	}
	c.serve(r.Context(), w)
}

// read turns the request into the call's job.
func (c *call) read(r *http.Request) error {
	// An unknown key is refused before its body is read. If Postgres is down, submit authenticates again later.
	ctx, cancel := context.WithTimeout(r.Context(), c.slack/2)
	defer cancel()
	if problem, refused := errors.AsType[*jobs.Problem](c.authenticate(ctx)); refused {
		return problem
	}
	if r.ContentLength > maxRequestBytes {
		return errTooLarge
	}
	body, release, err := admit.ReadBody(r.Context(), c.caller.Tenant.ID, r.Body, maxRequestBytes)
	if err != nil {
		return err
	}
	c.release = release
	if len(body) > maxRequestBytes {
		return errTooLarge
	}
	if c.request, err = parseRequest(body); err != nil {
		return err
	}
	if c.job, c.compiled, err = c.request.job(c.Gate.Languages); err != nil {
		return err
	}
	c.request.Code, c.request.Stdin, c.request.Files = nil, nil, nil // The job has them, for as long as they are needed.
	c.fingerprint = fingerprintOf(c.token, body)
	c.try = c.retries.next(c.fingerprint, c.began)
	c.inlineBytes, err = inlineBytes(&c.job)
	return err
}

var errTooLarge = &jobs.Problem{
	Status: http.StatusRequestEntityTooLarge, Detail: fmt.Sprintf("the request is larger than the maximum of %d MiB", maxRequestBytes>>20),
}

// problemOf turns err into the problem that the client sees. Only a transient failure gets 504, which verl
// retries. The causes of kiln's own failures go only to the log.
func (c *call) problemOf(err error) *jobs.Problem {
	problem, refused := errors.AsType[*jobs.Problem](err)
	if refused && !isTransient(problem) {
		return problem
	}
	if invalid, ok := errors.AsType[*jobs.FieldError](err); ok {
		return &jobs.Problem{Status: http.StatusBadRequest, Field: invalid.Field, Detail: invalid.Error()}
	}
	shed := func(why string) *jobs.Problem {
		return &jobs.Problem{Status: http.StatusGatewayTimeout, Detail: why + "; try again"}
	}
	if _, notRun := errors.AsType[notRunError](err); notRun || refused || errors.Is(err, errBusy) {
		return shed(err.Error())
	}
	if errors.Is(err, context.Canceled) {
		return shed("the server is stopping")
	}
	c.Log.Error("run_code failed", "job", c.jobID, "error", err)
	if store.IsTransient(err) {
		return shed("kiln could not run the code")
	}
	return &jobs.Problem{Status: http.StatusInternalServerError, Detail: "kiln failed; its log says why"}
}

// refuse answers as FastAPI does: a list of faults for an invalid request, and else a sentence.
func refuse(w http.ResponseWriter, problem *jobs.Problem) {
	if problem.Status != http.StatusBadRequest {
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
	_ = jsonstream.Write(w, body, json.Deterministic(true)) // A write fails only if the client has gone.
}
