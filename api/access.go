package api

import (
	"errors"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"example.com/kiln/jobs"
	"example.com/kiln/store"
)

// A route may require one of these in place of a store.Scope.
const (
	anyKey store.Scope = "any"
	noKey  store.Scope = "none"
)

// request is an HTTP request and its authenticated caller.
type request struct {
	*http.Request
	caller store.Caller
}

func (r *request) tenant() int32 { return r.caller.Tenant.ID }

func (r *request) mayRead() bool { return r.caller.Key.Allows(store.ScopeRead) }

// visibleJob returns only the id, state and status to a key without the read scope, so that cancelling or
// rerunning a job is no way to read it.
func (r *request) visibleJob(result jobs.Result) jobs.Result {
	if r.mayRead() {
		return result
	}
	return jobs.Result{
		Progress: jobs.Progress{ID: result.ID, State: result.State},
		Outcome:  jobs.Outcome{Execution: jobs.Execution{Status: result.Status}},
	}
}

// visibleBatch is visibleJob for a batch.
func (r *request) visibleBatch(batch jobs.BatchStatus) jobs.BatchStatus {
	if !r.mayRead() {
		batch.Name, batch.Statuses, batch.Verdicts, batch.Errors, batch.Usage = "", nil, nil, 0, jobs.UsageTotals{}
	}
	return batch
}

type requestKey struct{}

func (s *Server) guard(scope store.Scope) func(huma.Context, func(huma.Context)) {
	return func(ctx huma.Context, next func(huma.Context)) {
		r, w := humago.Unwrap(ctx)
		caller, err := s.authorize(r, scope)
		if err == nil {
			err = s.checkQuery(ctx, r.URL.RawQuery)
		}
		if err != nil {
			writeProblem(w, s.explain(r, err))
			return
		}
		next(huma.WithValue(ctx, requestKey{}, &request{Request: r, caller: caller}))
	}
}

func (s *Server) authorize(r *http.Request, scope store.Scope) (store.Caller, error) {
	if scope == noKey {
		return store.Caller{}, nil
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	token = strings.TrimSpace(token)
	if !strings.EqualFold(scheme, "Bearer") || token == "" {
		return store.Caller{}, problem(http.StatusUnauthorized, "send an API key, as Authorization: Bearer KEY")
	}
	caller, err := s.store.Authenticate(r.Context(), token)
	switch {
	case errors.Is(err, store.ErrNotFound):
		err = problem(http.StatusUnauthorized, "the API key is unknown or revoked")
	case err == nil && scope != anyKey && !caller.Key.Allows(scope):
		err = problem(http.StatusForbidden, "the API key lacks the scope %q", scope)
	}
	return caller, err
}
