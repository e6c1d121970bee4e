package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"example.com/kiln/store/metrics"
)

// Stats is the state of the whole service, over all tenants.
type Stats struct {
	Queued, Running int64
	// SlotsWanted is how many slots would run at once all that tenants may run.
	SlotsWanted float64
	// OldestQueued is how long the oldest job that is not running has waited.
	OldestQueued time.Duration
	// WebhooksPending counts the deliveries that no receiver has accepted yet.
	// WebhookOverdue is the longest that one of them has been due without a sender claiming it.
	WebhooksPending int64
	WebhookOverdue  time.Duration
	// Counts are the sums since the database was made.
	Counts metrics.Counts
	Fleet  Fleet
}

// Stats reads the state of the service. Its cost grows with the queue and the outbox, but not with history.
func (s *Store) Stats(ctx context.Context) (stats Stats, err error) {
	batch := &pgx.Batch{}
	batch.Queue(`
		select (select count(*) from queue where route is null) + count(*) filter (where worker is null), count(worker),
			greatest(now() - (select created_at from jobs where id = (select job_id from queue where worker is null order by job_id limit 1)), '0')
		from queue where route is not null`,
	).QueryRow(func(row pgx.Row) error { return row.Scan(&stats.Queued, &stats.Running, &stats.OldestQueued) })
	batch.Queue(slotsWantedSQL).QueryRow(func(row pgx.Row) error { return row.Scan(&stats.SlotsWanted) })
	batch.Queue("select count(*), greatest(max(now() - next_at), '0') from deliveries where next_at is not null").
		QueryRow(func(row pgx.Row) error { return row.Scan(&stats.WebhooksPending, &stats.WebhookOverdue) })
	batch.Queue(sumOf("tallies")).QueryRow(func(row pgx.Row) error { return row.Scan(&stats.Counts) })
	if err := s.pool.SendBatch(ctx, batch).Close(); err != nil {
		return stats, err
	}
	stats.Fleet, err = s.Workers(ctx)
	return stats, err
}

// slotsWantedSQL counts a slot for each CPU of a job. An open held sandbox with no step counts a 32nd, as its memory
// does by default. Of a tenant with more jobs than its cap, only that share counts.
const slotsWantedSQL = `
	select coalesce(sum(slots * case when max_running between 1 and jobs then max_running::float / jobs else 1 end), 0)
	from tenants join (
		select tenant_id, count(*) as jobs,
			sum(greatest(cpus, 1) / case when phase is null or job_id in (select sandbox_id from steps) then 1 else 32 end) as slots
		from queue group by tenant_id) wanted on tenant_id = id`

// sumOf is a query for the sums of a relation of tallies, or for null if it is empty.
func sumOf(tallies string) string {
	return "select jsonb_object_agg(key, total) as counts from (select key, sum(value::bigint) as total from " + tallies + ", jsonb_each(counts) group by key) sums"
}

// foldLock is the number of an advisory lock: "fold" in ASCII.
const foldLock = 0x666f6c64

// FoldTallies replaces the rows of the table tallies with one row of their sums. It does nothing while another node folds them.
func (s *Store) FoldTallies(ctx context.Context) error {
	_, err := s.pool.Exec(ctx, `
		with folded as (
			delete from tallies where exists (select from tallies offset 1) and (select pg_try_advisory_xact_lock($1)) returning counts
		)
		insert into tallies select counts from (`+sumOf("folded")+") one where counts is not null", foldLock)
	return err
}
