// Package judge0 translates Judge0's API into kiln's jobs. Each submission is admitted as a job, and its token
// stands for the job's id.
package judge0

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-json-experiment/json"

	"example.com/kiln/api/admit"
	"example.com/kiln/api/watch"
	"example.com/kiln/internal/jsonstream"
	"example.com/kiln/jobs"
	"example.com/kiln/store"
)

// Config holds the routes' dependencies and settings.
type Config struct {
	Gate    *admit.Gate
	Watcher *watch.Watcher
	// Origins are those whose web pages may call the routes, each as ParseOrigin returns it.
	Origins []string
	Log     *slog.Logger
}

type handler struct {
	Config
	languages []language
}

// New returns the routes under /judge0/. A query may hold an API key, so it must never be logged.
func New(config Config) http.Handler {
	config.Log = cmp.Or(config.Log, slog.Default())
	h, mux := &handler{Config: config, languages: availableLanguages(config.Gate.Languages)}, http.NewServeMux()
	route := func(method, path string, scope store.Scope, serve endpoint) {
		mux.Handle(method+" /judge0"+path, h.guard(scope, serve))
		mux.Handle(method+" /judge0"+path+"/{$}", h.guard(scope, serve))
	}
	route("POST", "/submissions", store.ScopeSubmit, h.create)
	route("POST", "/submissions/batch", store.ScopeSubmit, h.createBatch)
	route("GET", "/submissions/batch", store.ScopeRead, h.showBatch)
	route("GET", "/submissions/{token}", store.ScopeRead, h.show)
	route("GET", "/submissions", "", refusing(http.StatusForbidden, "listing submissions is not supported; use GET /v1/jobs"))
	route("DELETE", "/submissions/{token}", "", refusing(http.StatusBadRequest, "delete not allowed"))
	route("GET", "/languages", "", constant(h.languages))
	route("GET", "/languages/all", "", h.allLanguages)
	route("GET", "/languages/{id}", "", h.language)
	route("GET", "/statuses", "", constant(statuses))
	route("GET", "/about", "", constant(about))
	route("GET", "/config_info", "", h.configInfo)
	route("POST", "/authenticate", "", constant(struct{}{}))
	mux.Handle("/", h.guard("", refusing(http.StatusNotFound, "Not Found")))
	return allowOrigins(config.Origins, mux)
}

// request is a request with a valid key.
type request struct {
	*http.Request
	caller store.Caller
	// parameters are the query's, and a form may add to them.
	parameters url.Values
}

func (r request) flag(name string) bool { return strings.EqualFold(r.parameters.Get(name), "true") }

// endpoint returns the status and the body of an answer. A *jobs.Problem is a refusal.
type endpoint func(request) (int, any, error)

func constant(body any) endpoint {
	return func(request) (int, any, error) { return http.StatusOK, body, nil }
}

func refusing(status int, why string) endpoint {
	return func(request) (int, any, error) { return 0, nil, refusal(status, "%s", why) }
}

func refusal(status int, format string, args ...any) error {
	return &jobs.Problem{Status: status, Detail: fmt.Sprintf(format, args...)}
}

// guard serves an endpoint to a key that has the scope, or to any key if that is empty.
func (h *handler) guard(scope store.Scope, serve endpoint) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var status int
		var body any
		caller, err := h.authenticate(r, scope)
		if err == nil {
			status, body, err = serve(request{r, caller, r.URL.Query()})
		}
		if err != nil {
			problem := h.explain(r, err)
			status, body = problem.Status, map[string]string{"error": problem.Detail}
		}
		w.Header().Set("Content-Type", "application/json; charset=utf-8")
		w.WriteHeader(status)
		_ = jsonstream.Write(w, body, json.Deterministic(true)) // A write fails only if the client has gone.
	}
}

func (h *handler) authenticate(r *http.Request, scope store.Scope) (store.Caller, error) {
	token := cmp.Or(r.Header.Get("X-Auth-Token"), r.URL.Query().Get("X-Auth-Token"), strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
	caller, err := h.Gate.Store.Authenticate(r.Context(), token)
	switch {
	case errors.Is(err, store.ErrNotFound):
		return caller, refusal(http.StatusUnauthorized, "give a valid API key in the X-Auth-Token header")
	case err == nil && scope != "" && !caller.Key.Allows(scope):
		return caller, refusal(http.StatusForbidden, "this API key lacks the %s scope", scope)
	}
	return caller, err
}

var errTryAgain = &jobs.Problem{Status: http.StatusServiceUnavailable, Detail: "kiln could not answer; try again"}

// explain turns err into the problem that the client sees. The causes of kiln's own failures go only to the log.
func (h *handler) explain(r *http.Request, err error) *jobs.Problem {
	problem, refused := errors.AsType[*jobs.Problem](err)
	switch {
	case refused && problem.Status == http.StatusTooManyRequests:
		return &jobs.Problem{Status: http.StatusServiceUnavailable, Detail: "queue is full"}
	case refused:
		return problem
	case errors.Is(err, store.ErrNotFound):
		return &jobs.Problem{Status: http.StatusNotFound, Detail: "Not Found"}
	case r.Context().Err() != nil:
		return errTryAgain
	}
	h.Log.Error("a Judge0 request failed", "route", r.Pattern, "error", err)
	if store.IsTransient(err) {
		return errTryAgain
	}
	return &jobs.Problem{Status: http.StatusInternalServerError, Detail: "kiln failed; its log says why"}
}
