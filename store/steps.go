package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"example.com/kiln/jobs"
	"example.com/kiln/store/metrics"
)

// MaxWaitingSteps is how many unfinished steps a held sandbox may have.
const MaxWaitingSteps = 64

// ErrTooManySteps means that a held sandbox has MaxWaitingSteps already.
var ErrTooManySteps = fmt.Errorf("the sandbox has %d unfinished steps, which is the maximum; wait for one", MaxWaitingSteps)

// stepsLock is the first of the two numbers of an advisory lock on a sandbox's steps: "step" in ASCII.
// A lock on the sandbox's row would keep its worker from renewing its lease.
const stepsLock = 0x73746570

// writeStep inserts a step. It counts the sandbox's steps under a lock, so that concurrent
// steps cannot pass the cap together. It takes one round trip, so that the lock is short.
func (s *Store) writeStep(ctx context.Context, sub Submission, id string) error {
	tenant, batch := sub.Caller.Tenant.ID, &pgx.Batch{}
	batch.Queue("select pg_advisory_xact_lock($1, hashtext($2::uuid::text))", stepsLock, toUUID(sub.Sandbox))
	written := false
	for job, err := range sub.Jobs {
		if err != nil {
			return err
		}
		batch.Queue(`
			with step as (
				insert into steps (job_id, sandbox_id, tenant_id) select $1, $2, $3
				where (select count(*) from steps where sandbox_id = $2) < $11 returning job_id
			),
			job as (
				insert into jobs (id, tenant_id, position, name, metadata, spec, kind, traceparent)
				select job_id, $3, 0, $4, $5, $6, 'step', nullif($12, '') from step
			)
			insert into audit (tenant_id, actor, job_id, kind, detail)
			select $3, $7, event.* from step, (values
				($1::uuid, $8::text, ($10::jsonb || jsonb_build_object('sandbox', $2::uuid))::json),
				($2::uuid, $9::text, ($10::jsonb || jsonb_build_object('step', $1::uuid))::json)) event`,
			toUUID(id), toUUID(sub.Sandbox), tenant, toBytes(job.Name), job.Metadata, job.Spec,
			sub.Caller.Actor(), jobs.AuditSubmitted, jobs.AuditStep, job.Audit, MaxWaitingSteps, sub.Traceparent,
		).Exec(func(tag pgconn.CommandTag) error {
			written = tag.RowsAffected() > 0
			return nil
		})
	}
	if sub.IdempotencyKey != "" {
		// A repeat fails here even at the cap. A step that was refused leaves its key unused.
		batch.Queue(`
			insert into idempotency_keys (tenant_id, key_hash, request_hash, target) select $1, $2, $3, $4
			where exists (select from steps where job_id = $4) or exists (select from idempotency_keys where tenant_id = $1 and key_hash = $2)`,
			tenant, hashOf(sub.IdempotencyKey), sub.RequestHash, toUUID(id))
	}
	if err := s.pool.SendBatch(ctx, batch).Close(); err != nil {
		return err
	}
	if !written {
		return ErrTooManySteps
	}
	return nil
}

// Step is a step that a worker has started.
type Step struct {
	ID string
	// Queued is the time from admission to its start.
	Queued time.Duration
	// More says that other steps wait behind it.
	More bool
	// Traceparent is its Submission's.
	Traceparent string

	name, metadata, spec []byte
}

// Job returns the step to run.
func (s Step) Job() (jobs.Job, error) { return decodeJob(s.name, s.metadata, s.spec) }

// NextStep starts the first unfinished step of a held sandbox, or returns ErrNotFound. It returns the same step
// until that is finished. Once a sandbox has started a step, Requeue finishes it rather than queue it again.
func (s *Store) NextStep(ctx context.Context, worker string, sandbox Lease) (Step, error) {
	var steps []Step
	batch := &pgx.Batch{}
	batch.Queue("begin")
	// Only a sandbox's first step waits for the disk. Once that is stored, no other worker can run any of its steps.
	batch.Queue("select set_config('synchronous_commit', 'off', true) from queue where job_id = $1 and stepped", toUUID(sandbox.JobID))
	batch.Queue(`
		update queue set stepped = true
		where job_id = $1 and fence = $2 and not stepped and exists (select from steps where sandbox_id = $1)`,
		toUUID(sandbox.JobID), sandbox.Fence)
	batch.Queue(`
		update steps set worker = $3 where job_id = (select job_id from steps where sandbox_id = $1 order by worker is null, turn limit 1)
			and exists (select from queue where job_id = $1 and fence = $2 and stepped and not cancelled)`,
		toUUID(sandbox.JobID), sandbox.Fence, worker)
	batch.Queue("commit")
	batch.Queue(`
		select j.id, now() - j.created_at, exists (select from steps where sandbox_id = $1 and worker is null), j.name, j.metadata, j.spec,
			coalesce(j.traceparent, '')
		from steps s, lateral (select * from jobs where id = s.job_id limit 1) j where s.sandbox_id = $1 and s.worker = $2`,
		toUUID(sandbox.JobID), worker,
	).Query(func(rows pgx.Rows) (err error) {
		steps, err = pgx.CollectRows(rows, func(row pgx.CollectableRow) (step Step, err error) {
			err = row.Scan(&step.ID, &step.Queued, &step.More, &step.name, &step.metadata, &step.spec, &step.Traceparent)
			return step, err
		})
		return err
	})
	err := s.pool.SendBatch(ctx, batch).Close()
	return first(steps, err)
}

// finishStepSQL finishes a step as finishSQL finishes a job. It copies the step's events to the sandbox's
// audit trail. It adds nothing to the tenant's usage, because the sandbox is counted there.
const finishStepSQL = `
	with gone as (delete from steps where job_id = $2 returning *, (worker is not null)::integer as attempts),
	stored as (
		insert into results (job_id, attempts, worker, status, verdict, size, outcome, stdout, stderr, cases, tests_failed)
		select job_id, attempts, coalesce(worker, ''), $3, $4, $5, $6, $7, $8, $9, $20 from gone
	),
	logged as (
		insert into audit (tenant_id, job_id, attempt, actor, time, kind, detail)
		select tenant_id, trail, attempts, $1, coalesce(time, now()), kind, detail
		from gone, unnest(array[job_id, sandbox_id]) as trail,
			unnest($10::timestamptz[], $11::text[], $12::json[]) with ordinality as e (time, kind, detail, n)
		where trail = job_id or kind <> $13 order by n
	),
	tallied as (insert into tallies select $16::jsonb from gone),
	noted as (
		insert into incidents (tenant_id, job_id, cause, count)
		select tenant_id, job_id, cause, least(count, 2147483647) from gone, unnest($17::text[], $18::bigint[]) as i (cause, count)
	)
	insert into artifacts (job_id, path_hash, data, object)
	select job_id, path_hash, data, nullif(object, '') from gone, unnest($14::bytea[], $15::bytea[], $19::text[]) as a (path_hash, data, object) on conflict do nothing`

// FinishStep writes the result of a step, unless it has one. It ignores the completion's fence.
func (s *Store) FinishStep(ctx context.Context, worker string, completion Completion) error {
	return finishStep(ctx, s.pool, actorOf(worker), completion)
}

func finishStep(ctx context.Context, db querier, actor string, completion Completion) error {
	outcome := completion.Outcome
	stored, err := encodeOutcome(outcome)
	var events eventColumns
	detail := finishedDetail{Status: outcome.Status, Verdict: outcome.Verdict, ExitCode: outcome.ExitCode, Signal: outcome.Signal, Usage: outcome.Usage}
	if err := errors.Join(err, events.addAll(1, completion.Events), events.add(1, time.Time{}, jobs.AuditFinished, detail)); err != nil {
		return err
	}
	var artifacts artifactColumns
	artifacts.add(1, completion)
	var counts countColumns
	counts.add(1, metrics.OfRun(&outcome, completion.Events))
	_, err = db.Exec(ctx, finishStepSQL, actor, toUUID(completion.JobID), outcome.Status, outcome.Verdict,
		stored.size, stored.outcome, notNull(stored.stdout), notNull(stored.stderr), stored.cases,
		events.times, events.kinds, events.details, jobs.AuditFinished, artifacts.paths, artifacts.files,
		counts.tallies[0], counts.causes, counts.incidents, artifacts.objects, outcome.TestsFailed)
	return err
}

// cancelStep finishes one of the caller's steps if it has not begun, and otherwise marks it for its worker to stop.
func (s *Store) cancelStep(ctx context.Context, caller Caller, id string) (done Cancellation, err error) {
	type stepRow struct {
		ID, Sandbox string
		Begun       bool
	}
	err = s.transact(ctx, func(tx pgx.Tx) error {
		// The lock keeps a worker from starting it meanwhile.
		step, err := first(collect(ctx, tx, pgx.RowToStructByPos[stepRow],
			"select job_id, sandbox_id, worker is not null from steps where job_id = $2 and tenant_id = $1 for update", caller.Tenant.ID, toUUID(id)))
		switch {
		case errors.Is(err, ErrNotFound):
			return nil
		case err != nil:
			return err
		case step.Begun:
			done.Sandbox = step.Sandbox
			_, err := tx.Exec(ctx, `
				with marked as (update steps set cancelled = true where job_id = $1 and not cancelled returning *)
				insert into audit (tenant_id, job_id, attempt, kind, actor, detail)
				select tenant_id, trail, 1, $2, $3, json_build_object('step', job_id) from marked, unnest(array[job_id, sandbox_id]) as trail`,
				toUUID(step.ID), jobs.AuditCancelled, caller.Actor())
			return err
		}
		done.Finished = []FinishedJob{{JobID: step.ID}}
		requested := jobs.AuditEvent{Kind: jobs.AuditCancelled, Detail: map[string]any{"step": step.ID}}
		return finishStep(ctx, tx, caller.Actor(), Completion{Lease: Lease{JobID: step.ID}, Outcome: CancelledOutcome(), Events: []jobs.AuditEvent{requested}})
	})
	return done, err
}
