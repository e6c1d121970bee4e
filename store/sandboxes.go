package store

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"example.com/kiln/internal/budget"
	"example.com/kiln/jobs"
)

// Sandbox describes one of the tenant's held sandboxes. It releases the read budget of ctx.
func (s *Store) Sandbox(ctx context.Context, tenant int32, id string) (jobs.Sandbox, error) {
	result, err := s.Result(ctx, tenant, id)
	if err != nil {
		return jobs.Sandbox{}, err
	}
	return first(s.describeSandboxes(ctx, tenant, []jobs.Result{result}))
}

// Sandboxes lists the tenant's held sandboxes as Results lists jobs. An empty state picks all. It releases the read budget of ctx.
func (s *Store) Sandboxes(ctx context.Context, tenant int32, state jobs.State, page Page) (sandboxes []jobs.Sandbox, next string, err error) {
	results, next, err := s.Results(ctx, tenant, JobFilter{State: state, Kind: KindSandbox}, page)
	if err != nil {
		return nil, "", err
	}
	sandboxes, err = s.describeSandboxes(ctx, tenant, results)
	return sandboxes, next, err
}

// describeSandboxes leaves out a result that is not a held sandbox's, or whose job has been deleted meanwhile.
func (s *Store) describeSandboxes(ctx context.Context, tenant int32, results []jobs.Result) ([]jobs.Sandbox, error) {
	sandboxes := make([]jobs.Sandbox, 0, len(results))
	var ids []string
	for _, result := range results {
		// A spec may be large, so only one is in memory at a time.
		spec, err := s.SandboxSpec(ctx, tenant, result.ID)
		budget.Release(ctx)
		if errors.Is(err, ErrNotFound) {
			continue
		}
		if err != nil {
			return nil, err
		}
		ids = append(ids, result.ID)
		sandboxes = append(sandboxes, jobs.Sandbox{
			Progress: result.Progress, Status: result.Status, Message: result.Message,
			Language: spec.Language, Image: spec.Image, User: spec.User, Workdir: spec.Workdir, Limits: spec.Limits, IdleSeconds: spec.IdleSeconds,
		})
	}
	type unfinished struct {
		Place     int
		Paused    bool
		ExpiresAt pgtype.Timestamptz
	}
	rows, err := collect(ctx, s.pool, pgx.RowToStructByPos[unfinished],
		"select array_position($1, job_id) - 1, phase is not distinct from 'paused', expires_at from queue where job_id = any ($1)", toUUIDs(ids))
	for _, row := range rows {
		sandboxes[row.Place].Paused, sandboxes[row.Place].ExpiresAt = row.Paused, row.ExpiresAt.Time.UTC()
	}
	return sandboxes, err
}

// UnfinishedJobID returns the id of one of the tenant's queued or running jobs in its usual spelling, or ErrNotFound.
// It costs much less than Result.
func (s *Store) UnfinishedJobID(ctx context.Context, tenant int32, id string) (string, error) {
	return first(collect(ctx, s.pool, pgx.RowTo[string], "select job_id from queue where job_id = $2 and tenant_id + 0 = $1", tenant, toUUID(id)))
}

// SetSandboxLifetime makes one of the caller's held sandboxes expire after lifetime, counted from now, and returns when that is.
// It returns ErrNotFound if the sandbox has finished, has been closed, or has expired already.
func (s *Store) SetSandboxLifetime(ctx context.Context, caller Caller, id string, lifetime time.Duration) (expiresAt time.Time, err error) {
	expiresAt, err = first(collect(ctx, s.pool, pgx.RowTo[time.Time], `
		with changed as (
			update queue set expires_at = now() + $3
			where job_id = $2 and tenant_id + 0 = $1 and not cancelled and coalesce(expires_at > now(), true)
			returning tenant_id, job_id, expires_at
		),
		logged as (
			insert into audit (tenant_id, job_id, kind, actor, detail)
			select tenant_id, job_id, $4, $5, json_build_object('seconds', $6::float8) from changed
		)
		select expires_at from changed`,
		caller.Tenant.ID, toUUID(id), lifetime, jobs.AuditLifetimeSet, caller.Actor(), lifetime.Seconds()))
	return expiresAt.UTC(), err
}

// MarkSandboxOpen notes that a held sandbox has opened or resumed, and so takes no place in the window.
// Unless the sandbox has an expiry already, it gets one after lifetime.
func (s *Store) MarkSandboxOpen(ctx context.Context, sandbox Lease, lifetime time.Duration) error {
	_, err := s.pool.Exec(ctx, "update queue set phase = 'open', expires_at = coalesce(expires_at, now() + $3) where job_id = $1 and fence = $2",
		toUUID(sandbox.JobID), sandbox.Fence, lifetime)
	return err
}

// MarkSandboxPaused notes that a held sandbox is paused.
func (s *Store) MarkSandboxPaused(ctx context.Context, sandbox Lease) error {
	_, err := s.pool.Exec(ctx, "update queue set phase = 'paused' where job_id = $1 and fence = $2", toUUID(sandbox.JobID), sandbox.Fence)
	return err
}

// SandboxNotice is what a held sandbox's worker has to act on.
type SandboxNotice struct {
	ID string
	// StepWaiting says that a step has yet to start.
	StepWaiting bool
	// CancelledStep is the id of the running step if that has been cancelled, and otherwise empty.
	CancelledStep string
	// Left is the time until the sandbox expires, which may be negative. It is at most the horizon.
	Left time.Duration
}

// SandboxNotices returns a notice for each of the sandboxes that has an unfinished step, or expires within horizon.
func (s *Store) SandboxNotices(ctx context.Context, ids []string, horizon time.Duration) ([]SandboxNotice, error) {
	return collect(ctx, s.pool, pgx.RowToStructByPos[SandboxNotice], `
		with stepping as materialized (
			select sandbox_id, bool_or(worker is null) as waiting, max(job_id::text) filter (where cancelled) as cancelled_step
			from steps where sandbox_id = any ($1) group by sandbox_id
		)
		select job_id, coalesce(waiting, false), coalesce(cancelled_step, ''), least(expires_at - now(), $2::interval)
		from queue left join stepping on sandbox_id = job_id
		where job_id = any ($1) and (sandbox_id is not null or expires_at < now() + $2::interval)`, toUUIDs(ids), horizon)
}
