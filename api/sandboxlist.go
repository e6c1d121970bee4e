package api

import (
	"context"
	"net/http"

	"example.com/kiln/jobs"
	"example.com/kiln/store"
)

func (s *Server) addSandboxListRoutes() {
	handle(s, route{
		id: "list-sandboxes", method: http.MethodGet, path: "/v1/sandboxes", scope: store.ScopeRead, summary: "List held sandboxes, newest first",
	}, s.listSandboxes)
	handle(s, route{
		id: "get-sandbox", method: http.MethodGet, path: "/v1/sandboxes/{id}", scope: store.ScopeRead, summary: "Describe a held sandbox",
	}, func(ctx context.Context, r *request, in *IDParam) (*answer[jobs.Sandbox], error) {
		return reply(s.store.Sandbox(ctx, r.tenant(), in.ID))
	})
}

type listSandboxesInput struct {
	PageParams
	State string `query:"state" enum:"queued,running,done" doc:"A sandbox that waits for a step, or is paused, is running."`
}

type sandboxList struct {
	Sandboxes  []jobs.Sandbox `json:"sandboxes"`
	NextCursor string         `json:"next_cursor,omitzero" doc:"Absent on the last page. A page may be short without being the last."`
}

func (s *Server) listSandboxes(ctx context.Context, r *request, in *listSandboxesInput) (*answer[sandboxList], error) {
	sandboxes, next, err := s.store.Sandboxes(ctx, r.tenant(), jobs.State(in.State), in.page())
	return reply(sandboxList{Sandboxes: sandboxes, NextCursor: next}, err)
}
