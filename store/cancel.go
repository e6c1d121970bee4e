package store

import (
	"context"

	"github.com/jackc/pgx/v5"

	"example.com/kiln/jobs"
)

// endedAtOnce is how many jobs one transaction cancels or gives up, so that no lock is held for long.
const endedAtOnce = 250

// CancelledOutcome is the outcome of a job that was cancelled before it did anything.
func CancelledOutcome() jobs.Outcome {
	return jobs.Outcome{Execution: jobs.Execution{Status: jobs.StatusCancelled, Message: "the job was cancelled"}}
}

// Cancellation is what one step of cancelling did.
type Cancellation struct {
	// Finished are the jobs that no live worker held. Running counts those that their workers must stop.
	Finished []FinishedJob
	Running  int
}

// CancelJob ends one of the caller's jobs if it is queued, marks it if it is running, and else does nothing.
// A job whose lease has run out counts as queued: there may be no worker left to stop it.
// For a held sandbox's step that is running, it returns a *StepBegunError.
func (s *Store) CancelJob(ctx context.Context, caller Caller, id string) (Cancellation, error) {
	done, err := s.cancel(ctx, caller, "select id from jobs where id = $2 and tenant_id = $1", toUUID(id))
	if err == nil && len(done.Finished)+done.Running == 0 {
		done.Finished, err = s.cancelStep(ctx, caller, id)
	}
	return done, err
}

// CancelBatch is CancelJob for each job of a batch, in steps that it reports as they commit.
func (s *Store) CancelBatch(ctx context.Context, caller Caller, id string, report func(Cancellation)) error {
	batch, err := s.Batch(ctx, caller.Tenant.ID, id)
	if err != nil || batch.State == jobs.StateDone {
		return err
	}
	for from := 0; from < batch.Total; from += endedAtOnce {
		step, err := s.cancel(ctx, caller,
			"select id from jobs where batch_id = $2 and position >= $3 and position < $4 and tenant_id + 0 = $1", toUUID(id), from, from+endedAtOnce)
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
		Running, Marked bool
	}
	err = s.transact(ctx, func(tx pgx.Tx) error {
		targets, err := collect(ctx, tx, pgx.RowToStructByPos[target], `
			select job_id, fence, worker is not null and lease_until >= now(), cancelled from queue
			where job_id = any (array(`+query+`)) and (not cancelled or lease_until < now()) order by job_id for update`,
			append([]any{caller.Tenant.ID}, args...)...)
		if err != nil {
			return err
		}
		var running []string
		var endings []Completion
		for _, job := range targets {
			switch {
			case job.Running:
				running = append(running, job.JobID)
			case job.Marked:
				endings = append(endings, Completion{Lease: job.Lease, Outcome: CancelledOutcome()})
			default:
				endings = append(endings, Completion{Lease: job.Lease, Outcome: CancelledOutcome(), Events: []jobs.AuditEvent{{Kind: jobs.AuditCancelled}}})
			}
		}
		if done.Running = len(running); done.Running > 0 {
			_, err = tx.Exec(ctx, `
				with marked as (update queue set cancelled = true where job_id = any ($1) returning tenant_id, batch_id, job_id, failures + 1)
				insert into audit (tenant_id, batch_id, job_id, attempt, kind, actor) select *, $2, $3 from marked`,
				toUUIDs(running), jobs.AuditCancelled, caller.Actor())
		}
		if err == nil && len(endings) > 0 {
			done.Finished, err = finish(ctx, tx, caller.Actor(), endings)
		}
		return err
	})
	return done, err
}

// EndOrphans ends some of the jobs that were cancelled while they ran, and whose lease has since run out.
func (s *Store) EndOrphans(ctx context.Context) ([]FinishedJob, error) {
	endings, err := collect(ctx, s.pool, func(row pgx.CollectableRow) (Completion, error) {
		hold, err := pgx.RowToStructByPos[Lease](row)
		return Completion{Lease: hold, Outcome: CancelledOutcome()}, err
	}, "select job_id, fence from queue where route is not null and cancelled and lease_until < now() limit $1", endedAtOnce)
	if err != nil || len(endings) == 0 {
		return nil, err
	}
	return finish(ctx, s.pool, kilnActor, endings)
}
