package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"example.com/kiln/jobs"
)

// MaxAttempts is how often kiln may fail at a job before it ends as infra_error.
const MaxAttempts = 4

// aloneAfter is the failures from which a job gets a worker to itself. If it is
// what kills workers, it then takes no other job's last attempts with it.
const aloneAfter = 2

// FailedAttempt is an attempt that came to no result.
type FailedAttempt struct {
	Lease
	// Reason completes "the attempt ended because".
	Reason string
	// Free says that the attempt does not count: the worker gave the job back by choice.
	Free bool
	// AwaitedSetup names the cached set-up that the job has to wait for, if that is why it was given back.
	AwaitedSetup string
	Events       []jobs.AuditEvent
}

// standing is what Requeue reads of a job before it decides.
type standing struct {
	Attempt      int
	Cancelled    bool
	Stepped      bool
	Lane         pgtype.UUID
	AwaitedSetup string
}

// after returns the job's lane and awaited set-up once it is queued again.
func (job standing) after(setback FailedAttempt) standing {
	switch {
	case setback.AwaitedSetup != "" && setback.AwaitedSetup != job.AwaitedSetup:
		job.Lane, job.AwaitedSetup = sideLane(job.Lane, setback.AwaitedSetup), setback.AwaitedSetup
	case !setback.Free && job.Attempt == aloneAfter:
		job.Lane = sideLane(job.Lane, "alone")
	}
	return job
}

// Requeue puts a job back at the head of its lane, if the hold is still good. A job
// that was cancelled, has had its last attempt, or is a held sandbox that has taken a
// step, ends instead. It can be repeated.
func (s *Store) Requeue(ctx context.Context, worker string, setback FailedAttempt) ([]FinishedJob, error) {
	// The write is guarded by what was read, so the loop goes round again only if a cancel or a step came in between.
	for {
		job, err := first(collect(ctx, s.pool, pgx.RowToStructByPos[standing],
			"select failures + 1, cancelled, stepped, lane, awaited_setup from queue where job_id = $1 and fence = $2", toUUID(setback.JobID), setback.Fence))
		ending := Completion{Lease: setback.Lease, Events: setback.Events}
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
			if done, err := s.putBack(ctx, worker, setback, job.after(setback)); done || err != nil {
				return nil, err
			}
			continue
		}
		return s.Finish(ctx, worker, []Completion{ending})
	}
}

func (s *Store) putBack(ctx context.Context, worker string, setback FailedAttempt, job standing) (bool, error) {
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
				fence = fence + 1, failures = failures + (not $3)::integer, lane = $9, awaited_setup = $10
			where job_id = $1 and fence = $2 and not cancelled and not stepped
			returning tenant_id, batch_id, job_id
		),
		listed as (
			update batches set lanes = lanes || $9::uuid
			where id = (select batch_id from returned) and $9 <> all (lanes) and cardinality(lanes) < $11
		)
		insert into audit (tenant_id, batch_id, job_id, attempt, actor, time, kind, detail)
		select returned.*, $4, $5, coalesce(time, now()), kind, detail
		from returned, unnest($6::timestamptz[], $7::text[], $8::json[]) with ordinality as e (time, kind, detail, n) order by n`,
		toUUID(setback.JobID), setback.Fence, setback.Free, job.Attempt, actorOf(worker), events.times, events.kinds, events.details,
		job.Lane, job.AwaitedSetup, 2*maxBatchLanes)
	return tag.RowsAffected() > 0, err
}
