package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"example.com/kiln/jobs"
)

// MaxAttempts is how often kiln may fail at a job before it ends as infra_error.
const MaxAttempts = 4

// Setback is an attempt that came to no result.
type Setback struct {
	Hold
	// Reason completes "the attempt ended because".
	Reason string
	// Free says that the attempt does not count: the worker gave the job back by choice.
	Free   bool
	Events []jobs.AuditEvent
}

// Requeue puts a job back at the head of its lane, if the hold is still good. A job
// that was cancelled, has had its last attempt, or is a held sandbox that has taken a
// step, ends instead. It can be repeated.
func (s *Store) Requeue(ctx context.Context, worker string, setback Setback) ([]Ended, error) {
	type standing struct {
		Attempt   int
		Cancelled bool
		Stepped   bool
	}
	// The write is guarded by what was read, so the loop goes round again only if a cancel or a step came in between.
	for {
		job, err := first(collect(ctx, s.pool, pgx.RowToStructByPos[standing],
			"select failures + 1, cancelled, stepped from queue where job_id = $1 and fence = $2", toUUID(setback.JobID), setback.Fence))
		ending := Ending{Hold: setback.Hold, Events: setback.Events}
		switch {
		case errors.Is(err, ErrNotFound):
			return nil, nil
		case err != nil:
			return nil, err
		case job.Cancelled:
			ending.Outcome = CancelledOutcome()
		case job.Stepped:
			ending.Outcome = lostOutcome(setback.Reason)
		case job.Attempt >= MaxAttempts && !setback.Free:
			ending.Outcome.Status = jobs.StatusInfraError
			ending.Outcome.Message = fmt.Sprintf("kiln gave up after %d attempts; the last ended because %s", job.Attempt, setback.Reason)
		default:
			if done, err := s.putBack(ctx, worker, setback, job.Attempt); done || err != nil {
				return nil, err
			}
			continue
		}
		return s.Finish(ctx, worker, []Ending{ending})
	}
}

func (s *Store) putBack(ctx context.Context, worker string, setback Setback, attempt int) (bool, error) {
	var events eventColumns
	err := errors.Join(
		events.addAll(1, setback.Events),
		events.add(1, time.Time{}, jobs.AuditRequeued, map[string]any{"reason": setback.Reason, "counted": !setback.Free}))
	if err != nil {
		return false, err
	}
	tag, err := s.pool.Exec(ctx, `
		with returned as (
			update queue set route = null, released_at = null, worker = null, lease_until = null,
				fence = fence + 1, failures = failures + (not $3)::integer
			where job_id = $1 and fence = $2 and not cancelled and not stepped
			returning tenant_id, batch_id, job_id
		)
		insert into audit (tenant_id, batch_id, job_id, attempt, actor, time, kind, detail)
		select returned.*, $4, $5, coalesce(time, now()), kind, detail
		from returned, unnest($6::timestamptz[], $7::text[], $8::json[]) with ordinality as e (time, kind, detail, n) order by n`,
		toUUID(setback.JobID), setback.Fence, setback.Free, attempt, "worker:"+worker, events.times, events.kinds, events.details)
	return tag.RowsAffected() > 0, err
}
