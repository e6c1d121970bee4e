package api

import (
	"context"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/go-json-experiment/json"

	"example.com/kiln/jobs"
	"example.com/kiln/store"
)

func (s *Server) addAuditRoutes() {
	handle(s, route{
		id: "search-audit", method: http.MethodGet, path: "/v1/audit", scope: store.ScopeRead, summary: "Search the tenant's audit log",
	}, s.searchAudit)
	handle(s, route{
		id: "export-audit", method: http.MethodGet, path: "/v1/audit/export", scope: store.ScopeRead,
		summary: "Stream all that a search finds as JSON Lines", gives: &media{linesType, schemaOf[jobs.AuditEvent]},
	}, s.exportAudit)
}

// AuditParams pick events of the audit log.
type AuditParams struct {
	Tenant  string    `query:"tenant" doc:"Only the key's own tenant may be named."`
	JobID   string    `query:"job_id"`
	BatchID string    `query:"batch_id"`
	Kinds   []string  `query:"kind,explode" doc:"One or more kinds, repeated or separated by commas."`
	Since   time.Time `query:"since" doc:"From this time on."`
	Until   time.Time `query:"until" doc:"Before this time."`
	Order   string    `query:"order" enum:"oldest,newest" default:"oldest"`
}

func (p AuditParams) query(r *request) (store.AuditQuery, error) {
	if p.Tenant != "" && p.Tenant != r.caller.Tenant.Name {
		refusal := problem(http.StatusForbidden, "a key sees only its own tenant's events; the operator sees others' with `kiln audit --tenant`")
		refusal.Field = "tenant"
		return store.AuditQuery{}, refusal
	}
	return store.AuditQuery{
		Tenant: r.tenant(), JobID: p.JobID, BatchID: p.BatchID, Kinds: jobs.SplitAuditKinds(p.Kinds),
		Since: p.Since, Until: p.Until, NewestFirst: p.Order == "newest",
	}, nil
}

type searchAuditInput struct {
	AuditParams
	PageParams
}

type auditPage struct {
	Events     []jobs.AuditEvent `json:"events"`
	NextCursor string            `json:"next_cursor,omitzero" doc:"Absent on the last page."`
}

func (s *Server) searchAudit(ctx context.Context, r *request, in *searchAuditInput) (*answer[auditPage], error) {
	query, err := in.query(r)
	if err != nil {
		return nil, err
	}
	events, next, err := s.store.SearchAudit(ctx, query, in.page())
	return reply(auditPage{Events: events, NextCursor: next}, err)
}

func (s *Server) exportAudit(ctx context.Context, r *request, in *AuditParams) (*huma.StreamResponse, error) {
	query, err := in.query(r)
	if err != nil {
		return nil, err
	}
	return s.stream(r, linesType, func(ctx context.Context, w http.ResponseWriter) error {
		for events, err := range s.store.AuditPages(ctx, query) {
			if err != nil {
				return err
			}
			if err := writeLines(w, events, json.Deterministic(true)); err != nil {
				return err
			}
			clear(events)
			if err := send(ctx, w); err != nil {
				return err
			}
			if _, err := s.authorize(r.Request, store.ScopeRead); err != nil {
				return err
			}
		}
		return nil
	}), nil
}
