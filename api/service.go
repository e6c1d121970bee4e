package api

import (
	"context"
	"encoding/json"
	"net/http"
	"sync"
	"time"

	"example.com/kiln/jobs"
	"example.com/kiln/store"
)

func (s *Server) addServiceRoutes() {
	handle(s, route{
		id: "list-languages", method: http.MethodGet, path: "/v1/languages", scope: anyKey, summary: "List the languages",
	}, s.listLanguages)
	handle(s, route{
		id: "get-key", method: http.MethodGet, path: "/v1/key", scope: anyKey, summary: "Get the tenant and the scopes of the key that asks",
	}, func(_ context.Context, r *request, _ *struct{}) (*answer[store.Key], error) {
		return reply(r.caller.Key, nil)
	})
	handle(s, route{
		id: "get-network", method: http.MethodGet, path: "/v1/network", scope: anyKey, summary: "Get the widest network that the tenant's jobs may ask for",
	}, func(_ context.Context, r *request, _ *struct{}) (*answer[jobs.Network], error) {
		return reply(jobs.Network{Allow: r.caller.Tenant.NetworkAllow}, nil)
	})
	handle(s, route{
		id: "get-usage", method: http.MethodGet, path: "/v1/usage", scope: store.ScopeRead, summary: "Sum the usage of the tenant's finished jobs",
	}, func(ctx context.Context, r *request, in *usageInput) (*answer[jobs.UsageTotals], error) {
		since, err := time.Parse(time.DateOnly, in.Since)
		if err != nil && in.Since != "" {
			return nil, fieldProblem("since", "must be a date such as 2026-01-31")
		}
		return reply(s.store.Usage(ctx, r.tenant(), since))
	})
	handle(s, route{
		id: "get-health", method: http.MethodGet, path: "/healthz", scope: noKey, summary: "Ask whether the process lives",
	}, func(context.Context, *request, *struct{}) (*answer[health], error) {
		return reply(health{Status: "ok"}, nil)
	})
	handle(s, route{
		id: "get-readiness", method: http.MethodGet, path: "/readyz", scope: noKey, summary: "Ask whether Postgres and Redis answer",
	}, s.getReadiness)

	document := sync.OnceValues(func() ([]byte, error) { return json.Marshal(s.huma.OpenAPI()) })
	s.mux.HandleFunc("GET /openapi.json", func(w http.ResponseWriter, r *http.Request) {
		text, err := document()
		if err != nil {
			writeProblem(w, s.explain(r, err))
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(text)
	})
}

type usageInput struct {
	Since string `query:"since" format:"date" doc:"Count from this day, in UTC."`
}

type languageList struct {
	Languages []jobs.LanguageInfo `json:"languages"`
}

func (s *Server) listLanguages(context.Context, *request, *struct{}) (*answer[languageList], error) {
	var list languageList
	for _, language := range s.gate.Languages.All() {
		list.Languages = append(list.Languages, language.Info())
	}
	return reply(list, nil)
}

type health struct {
	Status string `json:"status" enum:"ok"`
}

const readinessTimeout = 3 * time.Second

func (s *Server) getReadiness(ctx context.Context, _ *request, _ *struct{}) (*answer[health], error) {
	if s.leaving.Load() {
		return nil, problem(http.StatusServiceUnavailable, "the server is stopping")
	}
	ctx, cancel := context.WithTimeout(ctx, readinessTimeout)
	defer cancel()
	if err := s.store.Ping(ctx); err != nil {
		return nil, problem(http.StatusServiceUnavailable, "Postgres does not answer")
	}
	if err := s.gate.Redis.Ping(ctx); err != nil {
		return nil, problem(http.StatusServiceUnavailable, "Redis does not answer")
	}
	return reply(health{Status: "ok"}, nil)
}
