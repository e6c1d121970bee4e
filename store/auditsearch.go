package store

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"example.com/kiln/internal/budget"
	"example.com/kiln/jobs"
)

// AuditQuery selects events of the audit log. A field that is zero selects all, except for Tenant.
type AuditQuery struct {
	// Tenant is whose events are searched, unless AllTenants is set, which is for the operator alone.
	Tenant     int32
	AllTenants bool

	JobID, BatchID string
	Kinds          []jobs.AuditKind
	// Since is inclusive, and Until is not.
	Since, Until time.Time
	NewestFirst  bool
}

// routineKinds are those that the index audit_notable leaves out.
var routineKinds = []jobs.AuditKind{jobs.AuditSubmitted, jobs.AuditClaimed, jobs.AuditSandbox, jobs.AuditCommand, jobs.AuditFinished}

const notRoutine = "kind not in ('submitted', 'claimed', 'sandbox', 'command', 'finished')"

// SearchAudit returns a page of events in order of time. next is empty after the last page.
func (s *Store) SearchAudit(ctx context.Context, query AuditQuery, page Page) (events []jobs.AuditEvent, next string, err error) {
	limit := page.rows()
	where, args := "coalesce(tenant_id, 0) = t.id", []any{limit + 1}
	param := func(value any) string {
		args = append(args, value)
		return "$" + strconv.Itoa(len(args))
	}
	tenants := "(select id, name from tenants union all select 0, '')"
	if !query.AllTenants {
		tenants = "(select id, name from tenants where id = " + param(query.Tenant) + ")"
	}
	from := "audit"
	if query.JobID != "" {
		from = "(select * from audit where job_id = " + param(toUUID(query.JobID)) + " offset 0) few"
	}
	if query.BatchID != "" {
		id, err := uuid.Parse(query.BatchID)
		if err != nil || id.Version() != 7 {
			return nil, "", nil
		}
		// The log has no index on batches, so the search is narrowed by time. A batch's id says when
		// it began, and its row when it finished. The hour on each side allows for a wrong clock.
		where += fmt.Sprintf(` and batch_id = %s and time >= %s::timestamptz - interval '1 hour'
			and time < coalesce((select finished_at + interval '1 hour' from batches where id = %[1]s), 'infinity')`,
			param(toUUID(query.BatchID)), param(time.Unix(id.Time().UnixTime())))
	}
	if len(query.Kinds) > 0 {
		kinds := make([]string, len(query.Kinds))
		for i, kind := range query.Kinds {
			kinds[i] = toText(string(kind))
		}
		where += " and kind = any (" + param(kinds) + ")"
		if !slices.ContainsFunc(query.Kinds, func(kind jobs.AuditKind) bool { return slices.Contains(routineKinds, kind) }) {
			where += " and " + notRoutine
		}
	}
	if !query.Since.IsZero() {
		where += " and time >= " + param(query.Since)
	}
	if !query.Until.IsZero() {
		where += " and time < " + param(query.Until)
	}
	order, beyond := "time, id", ">"
	if query.NewestFirst {
		order, beyond = "time desc, id desc", "<"
	}
	if page.Cursor != "" {
		at, id, err := parseAuditCursor(page.Cursor)
		if err != nil {
			return nil, "", err
		}
		where += fmt.Sprintf(" and (time, id) %s (%s, %s)", beyond, param(at), param(id))
	}
	if err := budget.Reserve(ctx, query.Tenant, int64(limit)*eventBytes); err != nil {
		return nil, "", err
	}
	events, err = collect(ctx, s.pool, scanEvent, fmt.Sprintf(`
		select a.id, time, kind, t.name, job_id, batch_id, attempt, actor, detail
		from %s t, lateral (select * from %s where %s order by %s limit $1) a order by %[4]s limit $1`, tenants, from, where, order), args...)
	if len(events) > limit {
		last := events[limit-1]
		events, next = events[:limit], fmt.Sprintf("%d-%d", last.Time.UnixMicro(), last.ID)
	}
	return events, next, err
}

// AuditPages yields all that SearchAudit finds, a page at a time. The first may be empty.
func (s *Store) AuditPages(ctx context.Context, query AuditQuery) iter.Seq2[[]jobs.AuditEvent, error] {
	return Pages(func(page Page) ([]jobs.AuditEvent, string, error) { return s.SearchAudit(ctx, query, page) })
}

func parseAuditCursor(cursor string) (at time.Time, id int64, err error) {
	before, after, _ := strings.Cut(cursor, "-")
	// 57 bits of microseconds stay within the years that Postgres has.
	micros, timeErr := strconv.ParseUint(before, 10, 57)
	id, err = strconv.ParseInt(after, 10, 64)
	if err != nil || timeErr != nil {
		return at, 0, ErrBadCursor
	}
	return time.UnixMicro(int64(micros)), id, nil
}
