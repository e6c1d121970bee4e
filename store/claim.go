package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"example.com/kiln/jobs"
)

// DefaultLease is how long a lease lasts without a heartbeat. It lets a killed worker's jobs run again within about ten seconds.
const DefaultLease = 8 * time.Second

// Lease is the right to write a job's result. It ends when the job changes hands.
type Lease struct {
	JobID string
	Fence int32
}

// Claim is a job that a worker holds.
type Claim struct {
	Lease
	Kind     Kind
	TenantID int32
	Tenant   string
	Attempt  int
	// Queued is the time from admission to the claim.
	Queued time.Duration

	name, metadata, spec []byte
}

// Job returns the job to run.
func (c Claim) Job() (jobs.Job, error) { return decodeJob(c.name, c.metadata, c.spec) }

// ClaimRequest names a job to claim, and the route on which it came. An empty route stands for any.
type ClaimRequest struct{ JobID, Route string }

// Claim leases to the worker those of the jobs that are released on their route
// and unclaimed. Those that it holds already are returned too, so a claim whose
// answer was lost can be repeated.
func (s *Store) Claim(ctx context.Context, worker string, lease time.Duration, asks []ClaimRequest) (claims []Claim, err error) {
	ids, routes := make([]pgtype.UUID, len(asks)), make([]string, len(asks))
	for i, ask := range asks {
		ids[i], routes[i] = toUUID(ask.JobID), toText(ask.Route)
	}
	batch := &pgx.Batch{}
	batch.Queue("begin")
	batch.Queue(`
		with claimed as (
			update queue set worker = $1, lease_until = now() + $2, fence = fence + 1
			where job_id = any (array(
				select job_id from (select * from queue where job_id = any ($3) order by job_id for update) q
				where worker is null and route is not null and ($4::text[])[array_position($3, job_id)] in (route, '')))
			returning tenant_id, batch_id, job_id, failures + 1
		)
		insert into audit (tenant_id, batch_id, job_id, attempt, kind, actor) select *, $5, 'worker:' || $1 from claimed`,
		worker, lease, ids, routes, jobs.AuditClaimed)
	// The locks go before the jobs are sent, since a frozen worker would not take them all in.
	batch.Queue("commit")
	batch.Queue(`
		select q.job_id, q.fence, q.tenant_id, (select name from tenants where id = q.tenant_id), q.failures + 1,
			now() - j.created_at, j.kind, j.name, j.metadata, j.spec
		from queue q, lateral (select * from jobs where id = q.job_id limit 1) j
		where q.job_id = any ($2) and q.worker = $1`, worker, ids,
	).Query(func(rows pgx.Rows) (err error) {
		claims, err = pgx.CollectRows(rows, func(row pgx.CollectableRow) (c Claim, err error) {
			err = row.Scan(&c.JobID, &c.Fence, &c.TenantID, &c.Tenant, &c.Attempt, &c.Queued, &c.Kind, &c.name, &c.metadata, &c.spec)
			return c, err
		})
		return err
	})
	if err := s.pool.SendBatch(ctx, batch).Close(); err != nil {
		return nil, err
	}
	return claims, nil
}

// Unclaimed returns the hold with which Requeue can take a job that is released and unclaimed, or none.
func (s *Store) Unclaimed(ctx context.Context, id string) ([]Lease, error) {
	return collect(ctx, s.pool, pgx.RowToStructByPos[Lease],
		"select job_id, fence from queue where job_id = $1 and route is not null and worker is null", toUUID(id))
}

// Heartbeat registers the worker, and renews its lease and those of its holds.
// It returns the holds that are still good, each with whether its job has been cancelled.
func (s *Store) Heartbeat(ctx context.Context, worker string, profile Profile, lease time.Duration, holds []Lease) (cancelled map[Lease]bool, err error) {
	ids, fences := make([]pgtype.UUID, len(holds)), make([]int32, len(holds))
	for i, hold := range holds {
		ids[i], fences[i] = toUUID(hold.JobID), hold.Fence
	}
	cancelled = map[Lease]bool{}
	batch := &pgx.Batch{}
	// A crash takes longer than the little that it can undo of a lease.
	batch.Queue(`
		insert into workers (id, profile, lease_until) values ($1, $2, now() + $3)
		on conflict (id) do update set profile = excluded.profile, lease_until = excluded.lease_until
		returning set_config('synchronous_commit', 'off', true)`, worker, profile, lease)
	if len(holds) > 0 {
		// A row that is locked is being finished or cancelled, and must not hold up the rest.
		batch.Queue(`
			update queue set lease_until = now() + $2 where job_id = any (array(
				select job_id from queue
				where job_id = any ($3) and worker = $1 and fence = ($4::integer[])[array_position($3, job_id)]
				for update skip locked))`, worker, lease, ids, fences)
		batch.Queue("select job_id, fence, cancelled from queue where job_id = any ($2) and worker = $1", worker, ids).Query(func(rows pgx.Rows) error {
			var hold Lease
			var isCancelled bool
			_, err := pgx.ForEachRow(rows, []any{&hold.JobID, &hold.Fence, &isCancelled}, func() error {
				cancelled[hold] = isCancelled
				return nil
			})
			return err
		})
	}
	return cancelled, s.pool.SendBatch(ctx, batch).Close()
}

// ExpiredLease is a lease that its worker has not renewed in time.
type ExpiredLease struct {
	Lease
	// Cancelled says that the job has been cancelled.
	Cancelled bool
}

// ExpiredLeases returns the leases that have run out. No worker could renew while Postgres was down,
// so until Postgres has been up for the given duration it returns only those of cancelled jobs.
func (s *Store) ExpiredLeases(ctx context.Context, duration time.Duration) ([]ExpiredLease, error) {
	return collect(ctx, s.pool, pgx.RowToStructByPos[ExpiredLease], `
		select job_id, fence, cancelled from queue
		where route is not null and worker is not null and lease_until < now()
			and (cancelled or pg_postmaster_start_time() < now() - $1::interval)`, duration)
}
