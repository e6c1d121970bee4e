package store

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"example.com/kiln/jobs"
)

// Released is a job in the window: it has left its lane, and is not finished.
type Released struct {
	JobID  string
	Tenant int32
	Batch  string
	Need   Need
	Route  string
	// Worker is empty until a worker claims the job.
	Worker string
	// Age is the time since its release.
	Age time.Duration
	// Open says that the job is a held sandbox that has opened. It counts only toward its tenant's cap.
	Open bool
}

const releasedColumns = laneColumns + ", route, coalesce(worker, ''), now() - released_at, phase is not null"

func scanReleased(row pgx.CollectableRow) (r Released, err error) {
	var lane Lane
	err = lane.scan(row, &r.Route, &r.Worker, &r.Age, &r.Open)
	r.JobID, r.Tenant, r.Batch, r.Need = lane.Head, lane.Tenant, lane.Batch, lane.Need
	return r, err
}

// Window returns the released jobs, and the current round. Pass that round to Release with the picks that were planned on them.
// It leaves out the open held sandboxes of tenants that have no cap, since there may be hundreds on each worker.
func (s *Store) Window(ctx context.Context) (window []Released, round int64, err error) {
	batch := &pgx.Batch{}
	batch.Queue("select round from dispatch where singleton").QueryRow(func(row pgx.Row) error { return row.Scan(&round) })
	batch.Queue("select " + releasedColumns + ` from queue
		where route is not null and (phase is null or tenant_id + 0 = any (array(select id from tenants where max_running > 0)))`).Query(func(rows pgx.Rows) (err error) {
		window, err = pgx.CollectRows(rows, scanReleased)
		return err
	})
	err = s.pool.SendBatch(ctx, batch).Close()
	return window, round, err
}

// InWindow returns those of the jobs that are released.
func (s *Store) InWindow(ctx context.Context, ids []string) ([]Released, error) {
	return collect(ctx, s.pool, scanReleased, "select "+releasedColumns+" from (select * from queue where job_id = any ($1) offset 0) q where route is not null", toUUIDs(ids))
}

// ErrStaleRound means that another dispatcher has released jobs since the window was read.
var ErrStaleRound = errors.New("another dispatcher released jobs first")

// Pick is the choice of a lane's next job for a route.
type Pick struct{ Lane, Route string }

// Release takes the next job from each pick's lane, and gives it the pick's route. It returns the
// jobs in the order of the picks, with a zero value for each pick whose lane has run out. The next round is round+1.
func (s *Store) Release(ctx context.Context, round int64, picks []Pick) ([]Released, error) {
	var (
		lanes  = make([]pgtype.UUID, len(picks))
		routes = make([]string, len(picks))
		// ordinals says which of its lane's jobs each pick takes, from 1.
		ordinals = make([]int32, len(picks))
		taken    = map[string]int32{}
	)
	for i, pick := range picks {
		taken[pick.Lane]++
		lanes[i], routes[i], ordinals[i] = toUUID(pick.Lane), pick.Route, taken[pick.Lane]
	}

	released, batch := make([]Released, len(picks)), &pgx.Batch{}
	// A release that a crash undoes is simply made again, so it need not wait for the disk.
	batch.Queue("select set_config('synchronous_commit', 'off', true), round = $1 from dispatch where singleton for update", round).
		QueryRow(func(row pgx.Row) error {
			var current bool
			if err := row.Scan(nil, &current); err != nil || current {
				return err
			}
			return ErrStaleRound
		})
	batch.Queue(`
		with next_round as (update dispatch set round = round + 1 where singleton and round = $1 returning 1),
		picks as (select * from unnest($2::uuid[], $3::text[], $4::integer[]) with ordinality as p (from_lane, to_route, ordinal, place)),
		chosen as materialized (
			select head.job_id as id, from_lane, row_number() over (partition by from_lane order by head.job_id) as ordinal
			from (select from_lane, count(*) as wanted from picks group by from_lane) lanes, lateral (
				select job_id from queue where lane = from_lane and route is null and exists (select from next_round)
				order by lane, job_id limit wanted for update skip locked) head
		),
		routed as materialized (select id, to_route, place from chosen join picks using (from_lane, ordinal))
		update queue set route = to_route, released_at = now()
		from routed where job_id = id and job_id = any (array(select id from routed))
		returning `+releasedColumns+`, place`, round, lanes, routes, ordinals,
	).Query(func(rows pgx.Rows) error {
		for rows.Next() {
			var place int
			job, err := scanReleased(withMore{rows, &place})
			if err != nil {
				return err
			}
			released[place-1] = job
		}
		return rows.Err()
	})
	err := s.pool.SendBatch(ctx, batch).Close()
	return released, err
}

// withMore is a row with one more column than its scanner knows of.
type withMore struct {
	pgx.CollectableRow
	last any
}

func (r withMore) Scan(fields ...any) error { return r.CollectableRow.Scan(append(fields, r.last)...) }

// Recall puts released jobs back at the heads of their lanes, unless a worker has claimed them.
func (s *Store) Recall(ctx context.Context, ids []string) error {
	_, err := s.pool.Exec(ctx, `
		update queue set route = null, released_at = null where job_id = any (array(
			select job_id from queue where job_id = any ($1) and worker is null for update skip locked))`, toUUIDs(ids))
	return err
}

// Reroute moves released jobs to another route, unless a worker has claimed them.
func (s *Store) Reroute(ctx context.Context, ids []string, route string) error {
	_, err := s.pool.Exec(ctx, `
		update queue set route = $2, released_at = now() where job_id = any (array(
			select job_id from queue where job_id = any ($1) and route is not null and worker is null for update skip locked))`,
		toUUIDs(ids), route)
	return err
}

// Claimable reports whether Claim would now grant the request.
func (s *Store) Claimable(ctx context.Context, request ClaimRequest) (bool, error) {
	rows, err := collect(ctx, s.pool, pgx.RowTo[bool],
		"select route is not null and $2 in (route, '') and worker is null from queue where job_id = $1", toUUID(request.JobID), request.Route)
	return len(rows) > 0 && rows[0], err
}

// Abandon finishes up to finishedAtOnce of the jobs that wait in the lanes, as infra_error, and returns them.
func (s *Store) Abandon(ctx context.Context, worker string, lanes []string, reason string) ([]FinishedJob, error) {
	return s.FinishWaiting(ctx, worker, lanes, jobs.Execution{Status: jobs.StatusInfraError, Message: "kiln gave up after several tries: " + reason})
}

// FinishWaiting is Abandon with any status and message.
func (s *Store) FinishWaiting(ctx context.Context, worker string, lanes []string, execution jobs.Execution) ([]FinishedJob, error) {
	leases, err := collect(ctx, s.pool, pgx.RowToStructByPos[Lease], `
		select head.* from unnest($1::uuid[]) wanted, lateral (
			select job_id, fence from queue where lane = wanted and route is null order by lane, job_id limit $2) head
		limit $2`, toUUIDs(lanes), finishedAtOnce)
	if err != nil || len(leases) == 0 {
		return nil, err
	}
	completions := make([]Completion, len(leases))
	for i, lease := range leases {
		completions[i].Lease = lease
		completions[i].Outcome.Execution = execution
	}
	return s.Finish(ctx, worker, completions)
}
