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

// aloneAfter is the number of failed attempts after which a job gets a worker to itself.
// If the job is what kills workers, it then cannot use up the attempts of other jobs.
const aloneAfter = 2

// FailedAttempt is an attempt that ended without a result.
type FailedAttempt struct {
	Lease
	// Reason completes the sentence "the attempt ended because ...".
	Reason string
	// Free says that the attempt does not count toward MaxAttempts, because the worker chose to give the job back.
	Free bool
	// AwaitedSetup names the cached set-up that the job has to wait for, if that is why it was given back.
	AwaitedSetup string
	Events       []jobs.AuditEvent
}

// queueRow is what Requeue reads of a job before it decides.
type queueRow struct {
	Attempt   int
	Cancelled bool
	// Stepped says that the job is a held sandbox with state, which a new attempt would not have.
	Stepped      bool
	Lane         pgtype.UUID
	AwaitedSetup string
}

// after returns the job's lane and awaited set-up once it is queued again.
func (job queueRow) after(failed FailedAttempt) queueRow {
	switch {
	case failed.AwaitedSetup != "" && failed.AwaitedSetup != job.AwaitedSetup:
		job.Lane, job.AwaitedSetup = sideLane(job.Lane, failed.AwaitedSetup), failed.AwaitedSetup
	case !failed.Free && job.Attempt == aloneAfter:
		job.Lane = sideLane(job.Lane, "alone")
	}
	return job
}

// Requeue puts a job back at the head of its lane, if the lease is still valid. It finishes the job instead if that was
// cancelled, has had its last attempt, or is a held sandbox that has begun a step. It can be repeated.
// worker names the caller in the audit log, and is empty on an API node.
func (s *Store) Requeue(ctx context.Context, worker string, failed FailedAttempt) ([]FinishedJob, error) {
	// The write is guarded by what was read, so the loop goes round again only if a cancel or a step came in between.
	for {
		job, err := first(collect(ctx, s.pool, pgx.RowToStructByPos[queueRow],
			"select failures + 1, cancelled, stepped, lane, awaited_setup from queue where job_id = $1 and fence = $2", toUUID(failed.JobID), failed.Fence))
		completion := Completion{Lease: failed.Lease, Events: failed.Events}
		switch {
		case errors.Is(err, ErrNotFound):
			return nil, nil
		case err != nil:
			return nil, err
		case job.Cancelled:
			completion.Outcome = CancelledOutcome()
		case job.Stepped:
			completion.Outcome = lostOutcome(failed.Reason)
		case job.Attempt >= MaxAttempts && !failed.Free:
			completion.Outcome.Status = jobs.StatusInfraError
			completion.Outcome.Message = fmt.Sprintf("kiln gave up after %d attempts; the last ended because %s", job.Attempt, failed.Reason)
		default:
			done, err := s.putBack(ctx, worker, failed, job.after(failed))
			if done || err != nil {
				return nil, err
			}
			continue
		}
		return s.Finish(ctx, worker, []Completion{completion})
	}
}

// putBack queues a job again. It reports false if the job has changed since Requeue read it.
func (s *Store) putBack(ctx context.Context, worker string, failed FailedAttempt, job queueRow) (bool, error) {
	var events eventColumns
	err := errors.Join(
		events.addAll(1, failed.Events),
		events.add(1, time.Time{}, jobs.AuditRequeued, map[string]any{"reason": failed.Reason, "counted": !failed.Free}))
	if err != nil {
		return false, err
	}
	tag, err := s.pool.Exec(ctx, `
		with returned as (
			update queue set route = null, released_at = null, worker = null, lease_until = null, phase = null,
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
		toUUID(failed.JobID), failed.Fence, failed.Free, job.Attempt, actorOf(worker), events.times, events.kinds, events.details,
		job.Lane, job.AwaitedSetup, 2*maxBatchLanes)
	return tag.RowsAffected() > 0, err
}

// lostOutcome is the outcome of a held sandbox that kiln failed to keep open.
func lostOutcome(reason string) jobs.Outcome {
	message := "The sandbox is gone, with its files and variables, because " + reason + "."
	return jobs.Outcome{Execution: jobs.Execution{Status: jobs.StatusInfraError, Message: message}}
}
