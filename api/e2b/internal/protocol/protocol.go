// Package protocol has what the three parts of E2B's protocol share: errors, JSON bodies and streams.
package protocol

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"reflect"
	"strconv"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sync/semaphore"

	"example.com/kiln/api/admit"
	"example.com/kiln/api/live"
	"example.com/kiln/jobs"
	"example.com/kiln/store"
)

// Sandbox is a running sandbox that a request has the right to reach.
type Sandbox struct {
	live.Sandbox
	Tenant int32
	Defaults
	// Confirm must be called before a success is reported. It fails if the sandbox has begun
	// to pause, since its snapshot may then lack what was done.
	Confirm func(context.Context) error
	// LargeCalls is taken by a call before it holds more than SmallBytes.
	LargeCalls *semaphore.Weighted
}

// SmallBytes is what any call may hold in memory.
const SmallBytes = 1 << 20

// AwaitTurn waits until the sandbox's tenant may have another large call, if the request may be one. release can be repeated.
func (s Sandbox) AwaitTurn(r *http.Request) (release func(), err error) {
	if r.ContentLength >= 0 && r.ContentLength <= SmallBytes {
		return func() {}, nil
	}
	if err := s.LargeCalls.Acquire(r.Context(), 1); err != nil {
		return nil, err
	}
	return sync.OnceFunc(func() { s.LargeCalls.Release(1) }), nil
}

// Defaults are what applies to a call that names no user or directory.
type Defaults struct {
	// User is empty in a sandbox that has only one. That has no root either.
	User string `json:"user"`
	// Workdir is absolute. InHome says that it is User's home, and stands for the home of any other user too.
	Workdir string `json:"workdir"`
	InHome  bool   `json:"in_home"`
}

// Refusal returns an error that the client sees with that status.
func Refusal(status int, format string, args ...any) *jobs.Problem {
	return &jobs.Problem{Status: status, Detail: fmt.Sprintf(format, args...)}
}

// Unsupported refuses an option that kiln cannot honour.
func Unsupported(option, remedy string) *jobs.Problem {
	return Refusal(http.StatusBadRequest, "%s: kiln does not support this; %s", option, remedy)
}

// NotRunning is the answer to a call into a sandbox that has ended or is paused. The SDKs know it by its status and its words.
func NotRunning() *jobs.Problem {
	return Refusal(http.StatusBadGateway, "The sandbox was not found: it has ended, or is paused")
}

// Explain turns err into the problem that the client sees. The causes of kiln's own failures go only to the log.
func Explain(ctx context.Context, log *slog.Logger, err error) *jobs.Problem {
	if problem, ok := errors.AsType[*jobs.Problem](err); ok {
		return problem
	}
	if fault, ok := errors.AsType[*jobs.FieldError](err); ok {
		return &jobs.Problem{Status: http.StatusBadRequest, Detail: fault.Error(), Field: fault.Field}
	}
	if ctx.Err() == nil {
		log.Error("an E2B request failed", "error", err)
	}
	if ctx.Err() == nil && !store.IsTransient(err) {
		return Refusal(http.StatusInternalServerError, "kiln failed; its log says why")
	}
	return &jobs.Problem{Status: http.StatusServiceUnavailable, Detail: "kiln cannot answer just now; try again", RetryAfterSeconds: 1}
}

// ExplainCall is Explain for a call into a sandbox, where 404 can only mean a file or a process.
func ExplainCall(ctx context.Context, log *slog.Logger, err error) *jobs.Problem {
	if HasEnded(err) {
		return NotRunning()
	}
	return Explain(ctx, log, err)
}

// HasEnded says whether a call failed because its sandbox is gone.
func HasEnded(err error) bool {
	return errors.Is(err, store.ErrNotFound) || HasStatus(err, http.StatusGone)
}

// HasStatus says whether err is a problem with that status.
func HasStatus(err error, status int) bool {
	problem, ok := errors.AsType[*jobs.Problem](err)
	return ok && problem.Status == status
}

// Errno returns the name of the system's error with which a sandbox refused a call, or "".
func Errno(err error) string {
	if problem, ok := errors.AsType[*jobs.Problem](err); ok {
		return problem.Errno
	}
	return ""
}

// WriteProblem answers with an error in E2B's form.
func WriteProblem(w http.ResponseWriter, problem *jobs.Problem) {
	if problem.RetryAfterSeconds > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(problem.RetryAfterSeconds))
	}
	WriteJSON(w, problem.Status, map[string]any{"code": problem.Status, "message": problem.Detail})
}

// Encoding is how JSON is written. A name or a message may have any bytes.
var Encoding = json.JoinOptions(jsontext.AllowInvalidUTF8(true), json.Deterministic(true))

// WriteJSON answers with body.
func WriteJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.MarshalWrite(w, body, Encoding) // A write fails only if the client has gone.
}

// ReadJSON decodes a body of at most limit bytes. An empty one leaves value as it is.
func ReadJSON(r *http.Request, tenant int32, limit int, value any) error {
	body, release, err := admit.ReadBody(r.Context(), tenant, r.Body, int64(limit))
	if err != nil {
		return err
	}
	defer release()
	switch {
	case len(body) > limit:
		return Refusal(http.StatusRequestEntityTooLarge, "the request is larger than the maximum of %d MiB", limit>>20)
	case len(body) == 0:
		return nil
	}
	// JavaScript writes half a surrogate pair as it is.
	if err := json.Unmarshal(body, value, jsontext.AllowInvalidUTF8(true)); err != nil {
		return jobs.Explain(err, reflect.TypeOf(value))
	}
	return nil
}

// Relay passes the values of next to send until next gives io.EOF, and calls ping after each quiet interval.
// next runs in another goroutine, and must return once ctx has ended.
func Relay[T any](ctx context.Context, next func(context.Context) (T, error), send func(T) error, quiet time.Duration, ping func() error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	values, failed := make(chan T), make(chan error, 1)
	go func() {
		for {
			value, err := next(ctx)
			if err != nil {
				failed <- err
				return
			}
			select {
			case values <- value:
			case <-ctx.Done():
				failed <- ctx.Err()
				return
			}
		}
	}()
	for {
		var err error
		select {
		case value := <-values:
			err = send(value)
		case <-time.After(quiet):
			err = ping()
		case err = <-failed:
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// cleanUpTimeout bounds the undoing of what a request has begun.
const cleanUpTimeout = 15 * time.Second

// CleanUpContext returns a context for work that must be done even if the client has gone.
func CleanUpContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), cleanUpTimeout)
}
