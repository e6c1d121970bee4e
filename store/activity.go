package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
)

const (
	// SampleInterval is the shortest step of a tenant's activity. The sampler aims for its multiples.
	SampleInterval = 5 * time.Second
	// activityKept is a little more than the longest chart.
	activityKept = 25 * time.Hour
	// sampleLock is the number of an advisory lock: "samp" in ASCII.
	sampleLock = 0x73616d70
)

// sampleSQL files each sample under the start of the interval that has just ended.
const sampleSQL = `
	with clock as (
		select date_bin($1, now() - $1::interval / 2, 'epoch') as slot, (now() at time zone 'UTC')::date as today
	),
	claimed as materialized (select tenant_id, count(worker) as running from queue where route is not null group by tenant_id),
	samples as materialized (
		select t.id, slot, today, last.queued as was_queued, last.running as was_running,
			(select count(*) from queue where tenant_id = t.id) as unfinished, coalesce(claimed.running, 0) as running,
			used.since - coalesce(last.day_jobs, 0) as finished, used.day_jobs,
			used.cancelled_since - coalesce(last.day_cancelled, 0) as cancelled, used.day_cancelled
		from clock, tenants t
		left join claimed on claimed.tenant_id = t.id
		left join lateral (select * from activity where tenant_id = t.id order by time desc limit 1) last on true,
		lateral (
			select coalesce(sum(jobs), 0) as since, coalesce(sum(jobs) filter (where day = today), 0) as day_jobs,
				coalesce(sum(cancelled), 0) as cancelled_since, coalesce(sum(cancelled) filter (where day = today), 0) as day_cancelled
			from usage where tenant_id = t.id and day >= coalesce(last.day, today)) used
		where last.time is null or last.time < slot
	),
	added as (
		insert into activity (tenant_id, time, queued, running, finished, day, day_jobs, cancelled, day_cancelled)
		select id, slot, unfinished - running, running, finished, today, day_jobs, cancelled, day_cancelled from samples
		where (finished, unfinished - running, running) <> (0, coalesce(was_queued, 0), coalesce(was_running, 0))
		returning tenant_id
	)
	delete from activity where tenant_id = any (array(select tenant_id from added)) and time < (
		select max(time) from activity older where older.tenant_id = activity.tenant_id and time < now() - $2::interval)
		and time < now() - $2::interval`

// SampleActivity records each tenant's queued, running and finished jobs, and deletes old samples. It takes one
// sample in an interval, however many nodes call it. Its cost grows with the queue, but not with history.
func (s *Store) SampleActivity(ctx context.Context) error {
	batch := &pgx.Batch{}
	// The lock is a statement of its own, so that the next statement sees the sample of the node that had the lock.
	batch.Queue("select pg_advisory_xact_lock($1), set_config('synchronous_commit', 'off', true)", sampleLock)
	batch.Queue(sampleSQL, SampleInterval, activityKept)
	return s.pool.SendBatch(ctx, batch).Close()
}

// ActivityStep is what a tenant's jobs did in one step of time.
type ActivityStep struct {
	Time      time.Time `json:"time" doc:"When the step began."`
	Finished  int64     `json:"finished" doc:"The jobs that finished in it."`
	Cancelled int64     `json:"cancelled" doc:"Those of them that were cancelled."`
	Queued    int64     `json:"queued" doc:"The most that waited at a sample."`
	Running   int64     `json:"running" doc:"The most that ran at a sample."`
}

// Activity is a tenant's recent past.
type Activity struct {
	Queued  int64 `json:"queued" doc:"At the last sample."`
	Running int64 `json:"running" doc:"At the last sample."`
	Stall
	StepSeconds int            `json:"step_seconds"`
	Steps       []ActivityStep `json:"steps" doc:"Oldest first. The last is not over yet."`
}

// Activity returns the tenant's last count steps. step must be a multiple of SampleInterval.
func (s *Store) Activity(ctx context.Context, tenant int32, step time.Duration, count int) (Activity, error) {
	activity := Activity{StepSeconds: int(step.Seconds())}
	var err error
	// A sample stays true until the next one, so the last sample at or before a step's start counts in that step.
	activity.Steps, err = collect(ctx, s.pool, func(row pgx.CollectableRow) (s ActivityStep, err error) {
		err = row.Scan(&s.Time, &s.Finished, &s.Cancelled, &s.Queued, &s.Running, &activity.Queued, &activity.Running)
		s.Time = s.Time.UTC()
		return s, err
	}, `
		select start, coalesce(during.finished, 0)::bigint, coalesce(during.cancelled, 0)::bigint,
			greatest(during.queued, opening.queued, 0), greatest(during.running, opening.running, 0),
			coalesce(latest.queued, 0), coalesce(latest.running, 0)
		from (
			select date_bin($2, now() - $4::interval, 'epoch') - back * $2::interval as start from generate_series(0, $3::integer - 1) back) steps
		left join (select * from activity where tenant_id = $1 order by time desc limit 1) latest on true
		left join lateral (select * from activity where tenant_id = $1 and time <= start order by time desc limit 1) opening on true,
		lateral (
			select sum(finished) as finished, sum(cancelled) as cancelled, max(queued) as queued, max(running) as running
			from activity where tenant_id = $1 and time >= start and time < start + $2::interval) during
		order by start`, tenant, step, count, SampleInterval)
	return activity, err
}

// WorkerLoad is what a worker has of one tenant's.
type WorkerLoad struct {
	// Claimed counts jobs, some of which may wait for a slot. Sandboxes counts open held sandboxes, which need none.
	Claimed   int `json:"claimed"`
	Sandboxes int `json:"sandboxes"`
}

// LoadByWorker returns the tenant's load on each worker that has any.
func (s *Store) LoadByWorker(ctx context.Context, tenant int32) (loads map[string]WorkerLoad, err error) {
	err = s.pool.QueryRow(ctx, `
		select jsonb_object_agg(worker, to_jsonb(loads)) from (
			select worker, count(*) - count(phase) as claimed, count(phase) as sandboxes
			from queue where route is not null and worker is not null and tenant_id + 0 = $1 group by worker) loads`, tenant).Scan(&loads)
	return loads, err
}
