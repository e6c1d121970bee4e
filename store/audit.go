package store

import (
	"context"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"example.com/kiln/internal/budget"
	"example.com/kiln/jobs"
)

// eventBytes is about the most that an audit event takes in memory. Its detail holds an argv cut to 2 KiB.
const eventBytes = 4 << 10

// MaxTrailEvents is the longest trail that Audit returns. A held sandbox's trail grows with every step, and has no other bound.
const MaxTrailEvents = 50_000

// Audit returns the audit trail of one of the tenant's jobs, in order. It outlives the job's result.
// For a trail that is longer than MaxTrailEvents it returns a *jobs.FieldError. SearchAudit can read any trail in pages.
func (s *Store) Audit(ctx context.Context, tenant int32, job string) ([]jobs.AuditEvent, error) {
	const trail = " from (select * from audit where job_id = $2 offset 0) a where a.tenant_id = $1"
	count, err := first(collect(ctx, s.pool, pgx.RowTo[int64], "select count(*) from (select"+trail+" limit $3) counted", tenant, toUUID(job), MaxTrailEvents+1))
	if err != nil {
		return nil, err
	}
	if count == 0 {
		_, err = s.State(ctx, tenant, job)
		return nil, err
	}
	if count > MaxTrailEvents {
		return nil, &jobs.FieldError{Field: "id", Problem: fmt.Sprintf(
			"has more than the maximum of %d audit events for one answer; read them in pages from /v1/audit", MaxTrailEvents)}
	}
	if err := budget.Reserve(ctx, tenant, count*eventBytes); err != nil {
		return nil, err
	}
	return collect(ctx, s.pool, scanEvent,
		"select a.id, a.time, a.kind, (select name from tenants where id = $1), a.job_id, a.batch_id, a.attempt, a.actor, a.detail"+trail+" order by a.id",
		tenant, toUUID(job))
}

// kilnActor is the actor in the audit log for what no caller or worker did.
const kilnActor = "kiln"

// actorOf names a worker in the audit log. An empty worker stands for an API node's maintenance.
func actorOf(worker string) string {
	if worker == "" {
		return kilnActor
	}
	return "worker:" + worker
}

func scanEvent(row pgx.CollectableRow) (event jobs.AuditEvent, err error) {
	var job, batch pgtype.UUID
	err = row.Scan(&event.ID, &event.Time, &event.Kind, &event.Tenant, &job, &batch, &event.Attempt, &event.Actor, &event.Detail)
	event.JobID, event.BatchID, event.Time = job.String(), batch.String(), event.Time.UTC()
	return event, err
}

// eventColumns holds audit events column by column, for one statement to insert.
type eventColumns struct {
	// owners has, for each event, the position of its job among the statement's jobs, counted from 1.
	owners  []int32
	times   []pgtype.Timestamptz
	kinds   []string
	details [][]byte
}

// add appends an event. If at is zero, the event gets the time of its transaction.
func (c *eventColumns) add(owner int, at time.Time, kind jobs.AuditKind, detail any) error {
	encoded, err := json.Marshal(detail, lenient, json.Deterministic(true))
	if err != nil {
		return fmt.Errorf("the %s event %w: %w", kind, errUnstorable, err)
	}
	c.owners = append(c.owners, int32(owner))
	c.times = append(c.times, pgtype.Timestamptz{Time: at, Valid: !at.IsZero()})
	c.kinds = append(c.kinds, string(kind))
	c.details = append(c.details, encoded)
	return nil
}

func (c *eventColumns) addAll(owner int, events []jobs.AuditEvent) error {
	for _, event := range events {
		if err := c.add(owner, event.Time, event.Kind, event.Detail); err != nil {
			return err
		}
	}
	return nil
}
