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

// Lease is the right to write a job's result. Fence grows whenever the job is claimed
// or queued again, and a write must name its current value, so an old lease writes nothing.
type Lease struct {
	JobID string
	Fence int32
}

// Claim is a job that a worker has claimed.
type Claim struct {
	Lease
	Kind     Kind
	TenantID int32
	Tenant   string
	// Batch identifies the job's batch. It is empty if there is none.
	Batch   string
	Attempt int
	// Queued is the time from admission to the claim.
	Queued time.Duration
	// Need has only the images and the snapshot that the job was routed by.
	Need Need
	// Traceparent is its Submission's.
	Traceparent string

	name, metadata, spec []byte
}

// Job returns the job to run.
func (c Claim) Job() (jobs.Job, error) { return decodeJob(c.name, c.metadata, c.spec) }

// ClaimRequest names a job to claim, and the route on which it came. An empty route stands for any.
type ClaimRequest struct{ JobID, Route string }

// Claim leases to the worker each requested job that is unclaimed and released on the route that its request names.
// It also returns the requested jobs that the worker has claimed before, so a call whose answer was lost can be repeated.
func (s *Store) Claim(ctx context.Context, worker string, duration time.Duration, requests []ClaimRequest) (claims []Claim, err error) {
	ids, routes := make([]pgtype.UUID, len(requests)), make([]string, len(requests))
	for i, request := range requests {
		ids[i], routes[i] = toUUID(request.JobID), toText(request.Route)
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
		worker, duration, ids, routes, jobs.AuditClaimed)
	// The commit comes before the jobs are read. Otherwise a frozen worker, which stops reading, would keep the rows locked.
	batch.Queue("commit")
	batch.Queue(`
		select q.job_id, q.fence, q.tenant_id, (select name from tenants where id = q.tenant_id), q.failures + 1,
			now() - j.created_at, j.kind, j.name, j.metadata, j.spec, q.images, coalesce(q.batch_id::text, ''), coalesce(j.traceparent, '')
		from queue q, lateral (select * from jobs where id = q.job_id limit 1) j
		where q.job_id = any ($2) and q.worker = $1`, worker, ids,
	).Query(func(rows pgx.Rows) (err error) {
		claims, err = pgx.CollectRows(rows, func(row pgx.CollectableRow) (c Claim, err error) {
			var images string
			err = row.Scan(&c.JobID, &c.Fence, &c.TenantID, &c.Tenant, &c.Attempt, &c.Queued, &c.Kind, &c.name, &c.metadata, &c.spec, &images, &c.Batch, &c.Traceparent)
			c.Need.setOnDisk(images)
			return c, err
		})
		return err
	})
	if err := s.pool.SendBatch(ctx, batch).Close(); err != nil {
		return nil, err
	}
	return claims, nil
}

// Unclaimed returns a lease that Requeue accepts for a job that is released and unclaimed. For any other job it returns none.
func (s *Store) Unclaimed(ctx context.Context, id string) ([]Lease, error) {
	return collect(ctx, s.pool, pgx.RowToStructByPos[Lease],
		"select job_id, fence from queue where job_id = $1 and route is not null and worker is null", toUUID(id))
}

// Heartbeat registers the worker, and renews its registration and its leases for the given duration.
// The result has a key for each lease that is still valid, and its value says whether the job has been cancelled.
func (s *Store) Heartbeat(ctx context.Context, worker string, profile Profile, duration time.Duration, leases []Lease) (cancelled map[Lease]bool, err error) {
	ids, fences := make([]pgtype.UUID, len(leases)), make([]int32, len(leases))
	for i, lease := range leases {
		ids[i], fences[i] = toUUID(lease.JobID), lease.Fence
	}
	cancelled = map[Lease]bool{}
	batch := &pgx.Batch{}
	// The commit need not wait for the disk: a crash that undoes a renewal is followed by a whole lease of grace.
	batch.Queue(`
		insert into workers (id, profile, lease_until) values ($1, $2, now() + $3)
		on conflict (id) do update set profile = excluded.profile, lease_until = excluded.lease_until
		returning set_config('synchronous_commit', 'off', true)`, worker, profile, duration)
	if len(leases) > 0 {
		// A row that is locked is being finished or cancelled, and must not delay the other renewals.
		batch.Queue(`
			update queue set lease_until = now() + $2 where job_id = any (array(
				select job_id from queue
				where job_id = any ($3) and worker = $1 and fence = ($4::integer[])[array_position($3, job_id)]
				for update skip locked))`, worker, duration, ids, fences)
		batch.Queue("select job_id, fence, cancelled from queue where job_id = any ($2) and worker = $1", worker, ids).Query(func(rows pgx.Rows) error {
			var lease Lease
			var isCancelled bool
			_, err := pgx.ForEachRow(rows, []any{&lease.JobID, &lease.Fence, &isCancelled}, func() error {
				cancelled[lease] = isCancelled
				return nil
			})
			return err
		})
	}
	err = s.pool.SendBatch(ctx, batch).Close()
	return cancelled, err
}

// ExpiredLease is a lease that its worker has not renewed in time.
type ExpiredLease struct {
	Lease
	// Cancelled says that the job has been cancelled.
	Cancelled bool
}

// ExpiredLeases returns the leases that have run out. No worker could renew while Postgres was down,
// so until Postgres has been up for the given duration it returns only those of cancelled jobs.
// The query locks rows, so that it fails like a heartbeat does while the database is read-only.
func (s *Store) ExpiredLeases(ctx context.Context, duration time.Duration) ([]ExpiredLease, error) {
	return collect(ctx, s.pool, pgx.RowToStructByPos[ExpiredLease], `
		select job_id, fence, cancelled from queue
		where route is not null and worker is not null and lease_until < now()
			and (cancelled or pg_postmaster_start_time() < now() - $1::interval)
		for key share skip locked`, duration)
}
