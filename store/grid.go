package store

import (
	"context"

	"github.com/jackc/pgx/v5"

	"example.com/kiln/jobs"
)

// GridPage is the most finished jobs that one call of Grid returns.
const GridPage = 25_000

// Grid says how a batch's jobs stand. It names each job only by its position in the batch.
type Grid struct {
	Finished []GridGroup `json:"finished" doc:"The next jobs to have finished, by how they ended."`
	Running  []int32     `json:"running" doc:"The places of all that run now."`
}

// GridGroup is a set of jobs that ended in the same way.
type GridGroup struct {
	Status      jobs.Status  `json:"status"`
	Verdict     jobs.Verdict `json:"verdict,omitzero" enum:"passed,failed"`
	TestsFailed bool         `json:"tests_failed,omitzero"`
	Indexes     []int32      `json:"indexes" doc:"Their places in the batch, from 0."`
}

// Grid returns the running jobs of one of the tenant's batches, and a page of its finished jobs
// that skips the first `after` to finish. A caller that follows a batch this way reads each result once.
func (s *Store) Grid(ctx context.Context, tenant int32, batch string, after int) (grid Grid, err error) {
	// The running jobs are read first, so that a job that finishes between the two queries is in both lists and is not missed.
	grid.Running, err = collect(ctx, s.pool, pgx.RowTo[int32], `
		select (select position from jobs where id = job_id) from queue
		where route is not null and worker is not null and batch_id = $2 and tenant_id + 0 = $1`, tenant, toUUID(batch))
	if err != nil {
		return grid, err
	}
	grid.Finished, err = collect(ctx, s.pool, pgx.RowToStructByPos[GridGroup], `
		select status, verdict, tests_failed, array_agg(j.position)
		from (select job_id, status, verdict, tests_failed from results where batch_id = $2 and finish_order > $3::bigint order by finish_order limit $4) r
		join lateral (select position, tenant_id from jobs where id = r.job_id limit 1) j on j.tenant_id = $1
		group by status, verdict, tests_failed`, tenant, toUUID(batch), after, GridPage)
	return grid, err
}
