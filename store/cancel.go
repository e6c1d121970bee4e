package store

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"example.com/kiln/jobs"
)

// finishedAtOnce is how many jobs one transaction cancels or abandons, so that its locks are short.
const finishedAtOnce = 250

// CancelledOutcome is the outcome of a job that was cancelled before it did anything.
func CancelledOutcome() jobs.Outcome {
	return jobs.Outcome{Execution: jobs.Execution{Status: jobs.StatusCancelled, Message: "the job was cancelled"}}
}

// Cancellation is what one transaction of cancelling did.
type Cancellation struct {
	// Finished are the jobs that were queued. Running counts the claimed jobs, which their workers must now stop.
	Finished []FinishedJob
	Running  int
	// Sandbox names the held sandbox whose running step its worker must now stop, or is empty.
	Sandbox string
}

// CancelJob finishes one of the caller's jobs if it is queued, and marks it if it is running. Otherwise it does nothing.
// A marked job is stopped by its worker, or finished by the rescuer if that worker is lost.
func (s *Store) CancelJob(ctx context.Context, caller Caller, id string) (Cancellation, error) {
	kind, err := s.Kind(ctx, caller.Tenant.ID, id)
	switch {
	case errors.Is(err, ErrNotFound):
		return Cancellation{}, nil
	case err != nil:
		return Cancellation{}, err
	case kind == KindStep:
		return s.cancelStep(ctx, caller, id)
	}
	return s.cancel(ctx, caller, "select id from jobs where id = $2 and tenant_id = $1", toUUID(id))
}

// CancelBatch cancels each job of a batch as CancelJob does. It uses several transactions, and calls report after each.
func (s *Store) CancelBatch(ctx context.Context, caller Caller, id string, report func(Cancellation)) error {
	batch, err := s.Batch(ctx, caller.Tenant.ID, id)
	if err != nil || batch.State == jobs.StateDone {
		return err
	}
	for from := 0; from < batch.Total; from += finishedAtOnce {
		step, err := s.cancel(ctx, caller,
			"select id from jobs where batch_id = $2 and position >= $3 and position < $4 and tenant_id + 0 = $1", toUUID(id), from, from+finishedAtOnce)
		if err != nil {
			return err
		}
		report(step)
	}
	return nil
}

// cancel cancels the jobs whose ids a query gives. Its first parameter is the tenant.
func (s *Store) cancel(ctx context.Context, caller Caller, query string, args ...any) (done Cancellation, err error) {
	type target struct {
		Lease
		Running bool
	}
	err = s.transact(ctx, func(tx pgx.Tx) error {
		targets, err := collect(ctx, tx, pgx.RowToStructByPos[target], `
			select job_id, fence, worker is not null from queue
			where job_id = any (array(`+query+`)) and not cancelled order by job_id for update`,
			append([]any{caller.Tenant.ID}, args...)...)
		if err != nil {
			return err
		}
		var running []string
		var queued []Completion
		for _, job := range targets {
			if job.Running {
				running = append(running, job.JobID)
			} else {
				queued = append(queued, Completion{Lease: job.Lease, Outcome: CancelledOutcome(), Events: []jobs.AuditEvent{{Kind: jobs.AuditCancelled}}})
			}
		}
		done.Running = len(running)
		if len(running) > 0 {
			_, err = tx.Exec(ctx, `
				with marked as (update queue set cancelled = true where job_id = any ($1) returning tenant_id, batch_id, job_id, failures + 1)
				insert into audit (tenant_id, batch_id, job_id, attempt, kind, actor) select *, $2, $3 from marked`,
				toUUIDs(running), jobs.AuditCancelled, caller.Actor())
		}
		if err == nil && len(queued) > 0 {
			done.Finished, err = finish(ctx, tx, caller.Actor(), queued)
		}
		return err
	})
	return done, err
}
