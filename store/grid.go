package store

import (
	"context"

	"github.com/go-json-experiment/json"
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

// GridGroup is a set of jobs with the same status and verdict.
type GridGroup struct {
	Status  jobs.Status  `json:"status"`
	Verdict jobs.Verdict `json:"verdict,omitzero" enum:"passed,failed"`
	Indexes []int32      `json:"indexes" doc:"Their places in the batch, from 0."`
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
		select status, verdict, array_agg(j.position)
		from (select job_id, status, verdict from results where batch_id = $2 and finish_order > $3::bigint order by finish_order limit $4) r
		join lateral (select position, tenant_id from jobs where id = r.job_id limit 1) j on j.tenant_id = $1
		group by status, verdict`, tenant, toUUID(batch), after, GridPage)
	return grid, err
}

// Summary is a short description of one job of a batch.
type Summary struct {
	Index   int          `json:"index" doc:"The job's place in its batch, from 0."`
	ID      string       `json:"id"`
	Name    string       `json:"name,omitzero"`
	State   jobs.State   `json:"state" enum:"queued,running,done"`
	Status  jobs.Status  `json:"status,omitzero"`
	Verdict jobs.Verdict `json:"verdict,omitzero" enum:"passed,failed"`
	Message string       `json:"message,omitzero"`
	Usage   jobs.Usage   `json:"usage,omitzero"`
}

// maxSummarizedBytes keeps a huge report or compiler's output from being read for one line.
const maxSummarizedBytes = 256 << 10

// Summaries describes the jobs at those places of one of the tenant's batches, in input order.
// A very large outcome gives no message or usage.
func (s *Store) Summaries(ctx context.Context, tenant int32, batch string, indexes []int64) ([]Summary, error) {
	return collect(ctx, s.pool, func(row pgx.CollectableRow) (line Summary, err error) {
		var name, outcome []byte
		if err := row.Scan(&line.Index, &line.ID, &name, &line.State, &line.Status, &line.Verdict, &outcome); err != nil {
			return line, err
		}
		var execution jobs.Execution
		if outcome != nil {
			err = json.Unmarshal(outcome, &execution, lenient)
		}
		line.Name, line.Message, line.Usage = string(name), execution.Message, execution.Usage
		return line, err
	}, `
		select j.position, j.id, j.name, `+stateColumn+`,
			coalesce(r.status, ''), coalesce(r.verdict, ''), case when octet_length(r.outcome) <= $4 then r.outcome end
		from (select distinct unnest($3::bigint[]) as place) wanted
		join lateral (select * from jobs where batch_id = $2 and position = place limit 1) j on j.tenant_id = $1`+joinResult+joinQueue+`
		order by j.position`, tenant, toUUID(batch), indexes, maxSummarizedBytes)
}
