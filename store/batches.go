package store

import (
	"context"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"example.com/kiln/jobs"
)

const selectBatches = `
	select id, name, total, done, tally, wall_ms, cpu_ms, created_at, finished_at, lanes,
		done > 0 or id = any (array(select batch_id from queue where route is not null and worker is not null and batch_id is not null))
	from batches where tenant_id = $1 and not expired and `

type batchRow struct {
	jobs.BatchStatus
	lanes []pgtype.UUID
}

func scanBatch(row pgx.CollectableRow) (b batchRow, err error) {
	var (
		name     []byte
		tally    map[string]int
		finished pgtype.Timestamptz
		started  bool
	)
	err = row.Scan(&b.ID, &name, &b.Total, &b.Done, &tally, &b.Usage.WallMS, &b.Usage.CPUMS, &b.CreatedAt, &finished, &b.lanes, &started)
	b.Name, b.Usage.Jobs, b.CreatedAt = string(name), int64(b.Done), b.CreatedAt.UTC()
	b.Statuses, b.Verdicts = map[jobs.Status]int{}, map[jobs.Verdict]int{}
	for key, count := range tally {
		status, verdict, _ := strings.Cut(key, "/")
		b.Statuses[jobs.Status(status)] += count
		if verdict != "" {
			b.Verdicts[jobs.Verdict(verdict)] += count
		} else if status != string(jobs.StatusOK) && status != string(jobs.StatusCancelled) {
			b.Errors += count
		}
	}
	switch {
	case finished.Valid:
		b.State, b.FinishedAt = jobs.StateDone, finished.Time.UTC()
	case started:
		b.State = jobs.StateRunning
	default:
		b.State = jobs.StateQueued
	}
	return b, err
}

// Batch returns how far one of the tenant's batches has come.
func (s *Store) Batch(ctx context.Context, tenant int32, id string) (jobs.BatchStatus, error) {
	row, err := first(collect(ctx, s.pool, scanBatch, selectBatches+"id = $2", tenant, toUUID(id)))
	if err != nil {
		return jobs.BatchStatus{}, err
	}
	return s.explainBatch(ctx, row)
}

// Batches lists the tenant's batches, newest first. next is empty after the last page. search is as in a JobFilter.
func (s *Store) Batches(ctx context.Context, tenant int32, search string, page Page) (batches []jobs.BatchStatus, next string, err error) {
	before, limit, err := page.bounds()
	if err != nil {
		return nil, "", err
	}
	rows, err := collect(ctx, s.pool, scanBatch, selectBatches+"id < $2 and ($4 = '' or "+matchesSQL("batches", "$4")+") order by id desc limit $3",
		tenant, before, limit+1, toText(search))
	if err != nil {
		return nil, "", err
	}
	if len(rows) > limit {
		rows, next = rows[:limit], rows[limit-1].ID
	}
	batches = make([]jobs.BatchStatus, len(rows))
	for i, row := range rows {
		if batches[i], err = s.explainBatch(ctx, row); err != nil {
			return nil, "", err
		}
	}
	return batches, next, nil
}

func (s *Store) explainBatch(ctx context.Context, row batchRow) (jobs.BatchStatus, error) {
	if row.State == jobs.StateDone {
		return row.BatchStatus, nil
	}
	lanes, err := collect(ctx, s.pool, scanLane, `
		select head.* from unnest($1::uuid[]) wanted, lateral (
			select `+laneColumns+` from queue where lane = wanted and route is null order by lane, job_id limit 1) head
		union all
		select `+laneColumns+` from queue where route is not null and worker is null and batch_id = $2`, row.lanes, toUUID(row.ID))
	if err != nil || len(lanes) == 0 {
		return row.BatchStatus, err
	}
	row.Waiting, err = s.whyLanesWait(ctx, lanes)
	return row.BatchStatus, err
}
