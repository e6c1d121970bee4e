package store

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"example.com/kiln/jobs"
)

// A page of results ends when it reaches either of these. It always has at least one result, however large.
const (
	maxPageRows  = 1000
	maxPageBytes = 4 << 20
)

// The columns of a result, from jobs j, results r and queue q.
const (
	resultColumns = `j.id, j.batch_id, j.name, j.metadata, j.created_at,
		r.finished_at, r.outcome, r.stdout, r.stderr, r.cases,
		coalesce(r.worker, q.worker, (select worker from steps where j.kind = 'step' and job_id = j.id), '') as worker,
		coalesce(r.attempts, q.failures + (q.worker is not null)::integer, (select count(worker)::integer from steps where j.kind = 'step' and job_id = j.id)) as attempts,
		coalesce(q.isolation, '') as isolation, coalesce(q.images, '') as images,
		coalesce(q.cpus, 0) as cpus, coalesce(q.memory_bytes, 0) as memory_bytes, coalesce(q.gpus, 0) as gpus, coalesce(q.disk_bytes, 0) as disk_bytes,
		coalesce(q.failures, 0) as failures, coalesce(q.awaited_setup, '') as awaited_setup,
		coalesce(r.size, 0) + octet_length(j.name) + coalesce(octet_length(j.metadata), 0) as size`
	stateColumn = `case when r.job_id is not null then 'done'
		when coalesce(q.worker, (select worker from steps where j.kind = 'step' and job_id = j.id)) is null then 'queued' else 'running' end`
	// Lateral joins keep these to one look-up a job, whatever the planner believes.
	joinResult = " left join lateral (select * from results where job_id = j.id limit 1) r on true "
	joinQueue  = " left join lateral (select * from queue where job_id = j.id and r.job_id is null limit 1) q on true "
)

// resultRow is a result with its place in the order in which it was asked for.
type resultRow struct {
	jobs.Result
	need  Need
	place int
	// pageBytes is the size of the page that it is on.
	pageBytes int64
}

func scanResult(row pgx.CollectableRow) (r resultRow, err error) {
	var (
		batch          pgtype.UUID
		finished       pgtype.Timestamptz
		name, metadata []byte
		images         string
		failures       int
		stored         storedOutcome
	)
	err = row.Scan(&r.ID, &batch, &name, &metadata, &r.CreatedAt,
		&finished, uncopied(&stored.outcome), uncopied(&stored.stdout), uncopied(&stored.stderr), uncopied(&stored.cases), &r.Worker, &r.Attempts,
		&r.need.Isolation, &images, &r.need.CPUs, &r.need.MemoryBytes, &r.need.GPUs, &r.need.DiskBytes, &failures, &r.need.AwaitedSetup, &r.place, &r.pageBytes)
	if err != nil || finished.Valid && stored.outcome == nil {
		return r, err
	}
	r.BatchID, r.Name, r.Metadata = batch.String(), string(name), withinDepth(metadata)
	r.need.setOnDisk(images)
	r.CreatedAt, r.need.Alone = r.CreatedAt.UTC(), failures >= aloneAfter
	switch {
	case finished.Valid:
		r.State, r.FinishedAt = jobs.StateDone, finished.Time.UTC()
		r.Outcome, err = stored.decode()
	case r.Worker != "":
		r.State = jobs.StateRunning
	default:
		r.State = jobs.StateQueued
	}
	return r, err
}

// uncopied scans bytes that are good only until the next row.
func uncopied(target *[]byte) *pgtype.DriverBytes { return (*pgtype.DriverBytes)(target) }

// pageSQL cuts the rows of a query off at maxPageBytes. If the page is still larger than
// the last parameter allows, it returns one row without its output, which gives the size of the page.
const pageSQL = `
	select id, batch_id, name, metadata, created_at, finished_at,
		case when fits then outcome end, case when fits then stdout end, case when fits then stderr end, case when fits then cases end,
		worker, attempts, isolation, images, cpus, memory_bytes, gpus, disk_bytes, failures, awaited_setup, place, page_bytes
	from (
		select *, (sum(size) over ())::bigint as page_bytes, sum(size) over () <= $%d::bigint as fits
		from (select *, sum(size) over (rows unbounded preceding) - size as bytes_before from (%s) ordered) summed
		where bytes_before < %d) page
	where fits or bytes_before = 0`

// page returns the first rows of an ordered query for resultColumns and a place. The query's first parameter is the tenant.
func (s *Store) page(ctx context.Context, tenant int32, query string, args ...any) ([]resultRow, error) {
	rows, err := withinBudget(ctx, s, tenant, func(db querier, allowed int64) ([]resultRow, int64, error) {
		all := slices.Concat([]any{tenant}, args, []any{allowed})
		rows, err := collect(ctx, db, scanResult, fmt.Sprintf(pageSQL, len(all), query, maxPageBytes), all...)
		if err != nil || len(rows) == 0 {
			return nil, 0, err
		}
		return rows, rows[0].pageBytes, nil
	})
	if err != nil {
		return nil, err
	}
	reasons := map[string]string{}
	for i, row := range rows {
		// A queued step has no need, because it waits only for its sandbox.
		if row.State != jobs.StateQueued || row.need.Isolation == "" {
			continue
		}
		key := fmt.Sprint(row.need)
		if _, known := reasons[key]; !known {
			if reasons[key], err = s.whyWaiting(ctx, row.need); err != nil {
				return nil, err
			}
		}
		rows[i].Waiting = reasons[key]
	}
	return rows, nil
}

func resultsOf(rows []resultRow) []jobs.Result {
	results := make([]jobs.Result, len(rows))
	for i, row := range rows {
		results[i] = row.Result
	}
	return results
}

// Result returns all that is known of one of the tenant's jobs.
func (s *Store) Result(ctx context.Context, tenant int32, id string) (jobs.Result, error) {
	row, err := first(s.page(ctx, tenant, "select "+resultColumns+", 0 as place from jobs j"+joinResult+joinQueue+"where j.id = $2 and j.tenant_id = $1",
		toUUID(id)))
	return row.Result, err
}

// Results lists the tenant's jobs, newest first. next is empty after the last page.
// A page of large results, or of rare ones, may be short or empty without being the last.
func (s *Store) Results(ctx context.Context, tenant int32, filter JobFilter, page Page) (results []jobs.Result, next string, err error) {
	search, err := s.planSearch(ctx, tenant, filter, page)
	if err != nil {
		return nil, "", err
	}
	// Here a row's place is the number of rows found, which tells whether the page was cut.
	rows, err := s.page(ctx, tenant, "select *, count(*) over () as place from (select "+resultColumns+search.sql+") found", search.args[1:]...)
	if err != nil {
		return nil, "", err
	}
	rows, next = rows[:min(len(rows), search.limit)], search.next
	if len(rows) > 0 && rows[0].place > len(rows) {
		next = rows[len(rows)-1].ID
	}
	return resultsOf(rows), next, nil
}

// ResultsInOrder returns a page of a batch's jobs, finished or not, from position from (the first is 0).
// It is empty past the last job.
func (s *Store) ResultsInOrder(ctx context.Context, tenant int32, batch string, from, limit int) ([]jobs.Result, error) {
	rows, err := s.page(ctx, tenant, "select "+resultColumns+", j.position as place from jobs j"+joinResult+joinQueue+`
		where j.batch_id = $2 and j.position >= $3::bigint and j.tenant_id + 0 = $1 order by j.position limit $4`,
		toUUID(batch), from, min(limit, maxPageRows))
	return resultsOf(rows), err
}

// OrderedResult is a result with its places in its batch.
type OrderedResult struct {
	jobs.Result
	// Position is its place in the input, from 0. Order is its place among the finished, from 1.
	Position, Order int
}

// ResultsAsFinished returns a page of a batch's results, after the first `after` to finish.
// The order is that of the commits, so one that commits late is never passed over.
func (s *Store) ResultsAsFinished(ctx context.Context, tenant int32, batch string, after int) ([]OrderedResult, error) {
	rows, err := s.page(ctx, tenant, "select "+resultColumns+`, j.position as place
		from (select * from results where batch_id = $2 and finish_order > $3::bigint order by finish_order limit $4) r
		join lateral (select * from jobs where id = r.job_id limit 1) j on j.tenant_id = $1`+joinQueue+"order by r.finish_order",
		toUUID(batch), after, maxPageRows)
	finished := make([]OrderedResult, len(rows))
	for i, row := range rows {
		finished[i] = OrderedResult{Result: row.Result, Position: row.place, Order: max(after, 0) + i + 1}
	}
	return finished, err
}
