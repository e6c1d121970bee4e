package client

import (
	"context"
	"iter"
	"strings"
	"time"

	"example.com/kiln/jobs"
)

// AuditFilter selects events of the tenant's audit log. A field that is not set matches every event.
type AuditFilter struct {
	// Tenant, if set, must be the key's own.
	Tenant         string
	JobID, BatchID string
	Kinds          []jobs.AuditKind
	// Since is inclusive, and Until is not.
	Since, Until time.Time
	NewestFirst  bool
}

// SearchAudit yields the events that match the filter, oldest first unless NewestFirst is set.
func (c *Client) SearchAudit(ctx context.Context, filter AuditFilter) iter.Seq2[jobs.AuditEvent, error] {
	var kinds []string
	for _, kind := range filter.Kinds {
		kinds = append(kinds, string(kind))
	}
	query := map[string]string{"tenant": filter.Tenant, "job_id": filter.JobID, "batch_id": filter.BatchID, "kind": strings.Join(kinds, ","), "limit": "1000"}
	for name, at := range map[string]time.Time{"since": filter.Since, "until": filter.Until} {
		if !at.IsZero() {
			query[name] = at.UTC().Format(time.RFC3339Nano)
		}
	}
	if filter.NewestFirst {
		query["order"] = "newest"
	}
	return listOf[jobs.AuditEvent](ctx, c, "/v1/audit", "events", query)
}
