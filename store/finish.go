package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"example.com/kiln/jobs"
	"example.com/kiln/store/metrics"
)

// Completion is the result of a job, with the lease that allows it to be written.
type Completion struct {
	Lease
	Outcome jobs.Outcome
	// Artifacts holds the bytes of Outcome.Artifacts, in the same order.
	Artifacts [][]byte
	// Events come before the finished event in the audit log.
	Events []jobs.AuditEvent

	// objects has the digests of the artifacts that MoveArtifacts has put in the bucket, by their index.
	objects map[int]string
}

// FinishedJob names a job whose result was written.
type FinishedJob struct {
	JobID, BatchID string
	// BatchDone says that the job's batch has no unfinished job left.
	BatchDone bool
	// Webhook says that the outbox has a new event, of the job or of its batch.
	Webhook bool
}

// Finish writes each result whose lease is still valid, with its audit rows, its artifacts,
// its deliveries and the totals that count it, in one transaction. It can be repeated.
func (s *Store) Finish(ctx context.Context, worker string, completions []Completion) ([]FinishedJob, error) {
	return finish(ctx, s.pool, actorOf(worker), completions)
}

// finishSQL is the only statement that finishes a job or a held sandbox. It deletes the job's row in the queue
// if the fence matches, and makes all other writes only for the rows that it deleted. It locks the queue's
// rows and then the batches', each in order of id. A batch stays locked until the commit, so finish_order
// is the order of the commits.
const finishSQL = `
	with gone as (
		delete from queue where job_id = any (array(
			select job_id from queue
			where job_id = any ($2) and fence = ($3::integer[])[array_position($2, job_id)] order by job_id for update))
		returning job_id, tenant_id, batch_id, coalesce(worker, '') as worker, webhook_url, webhook_type,
			failures + (worker is not null)::integer as attempts, array_position($2, job_id) as place
	),
	finished as materialized (
		select gone.*, ($4::text[])[place] as status, ($5::text[])[place] as verdict,
			($6::bigint[])[place] as wall_ms, ($7::bigint[])[place] as cpu_ms,
			row_number() over (partition by batch_id order by place) as nth
		from gone
	),
	sums as materialized (
		select batch_id, sum(jobs)::integer as jobs, sum(wall_ms) as wall_ms, sum(cpu_ms) as cpu_ms, jsonb_object_agg(key, jobs) as tally
		from (
			select batch_id, status || '/' || verdict as key, count(*) as jobs, sum(wall_ms) as wall_ms, sum(cpu_ms) as cpu_ms
			from finished where batch_id is not null group by 1, 2) kinds
		group by batch_id
	),
	counted as (
		update batches b set done = b.done + s.jobs, wall_ms = b.wall_ms + s.wall_ms, cpu_ms = b.cpu_ms + s.cpu_ms,
			finished_at = case when b.done + s.jobs = b.total then now() end,
			tally = b.tally || (
				select jsonb_object_agg(key, value::integer + coalesce((b.tally ->> key)::integer, 0)) from jsonb_each_text(s.tally))
		from sums s
		where b.id = s.batch_id and b.id = any (array(
			select id from batches where id = any (array(select batch_id from sums)) order by id for no key update))
		returning b.id, b.tenant_id, b.webhook_url, b.done - s.jobs as done_before, b.done = b.total as complete
	),
	stored as (
		insert into results (job_id, batch_id, finish_order, attempts, status, verdict, worker, size, outcome, stdout, stderr, cases, tests_failed)
		select job_id, batch_id, (select done_before from counted where id = batch_id) + nth, attempts, status, verdict, worker,
			size, outcome, stdout, stderr, cases, tests_failed
		from finished join unnest($8::bigint[], $9::bytea[], $10::bytea[], $11::bytea[], $12::bytea[], $25::boolean[])
			with ordinality as o (size, outcome, stdout, stderr, cases, tests_failed, place) using (place)
	),
	logged as (
		insert into audit (tenant_id, batch_id, job_id, attempt, actor, time, kind, detail)
		select tenant_id, batch_id, job_id, attempts, $1, coalesce(time, now()), kind, detail
		from finished join unnest($13::integer[], $14::timestamptz[], $15::text[], $16::json[])
			with ordinality as e (place, time, kind, detail, n) using (place)
		order by n
	),
	kept as (
		insert into artifacts (job_id, path_hash, data, object)
		select job_id, path_hash, data, nullif(object, '')
		from unnest($17::integer[], $18::bytea[], $19::bytea[], $24::text[]) as a (place, path_hash, data, object) join finished using (place)
		on conflict do nothing
	),
	posted as (
		insert into deliveries (tenant_id, job_id, batch_id, type, url)
		select tenant_id, job_id, batch_id, webhook_type, webhook_url from finished where webhook_url is not null
		union all
		select tenant_id, null, id, '` + string(jobs.WebhookBatchDone) + `', webhook_url from counted where complete and webhook_url is not null
	),
	tallied as (
		insert into tallies
		select counts || jsonb_build_object('` + metrics.AttemptsPrefix + `' || attempts, 1)
		from finished join unnest($20::jsonb[]) with ordinality as t (counts, place) using (place)
	),
	noted as (
		insert into incidents (tenant_id, job_id, cause, count)
		select tenant_id, job_id, cause, least(count, 2147483647)
		from unnest($21::integer[], $22::text[], $23::bigint[]) as i (place, cause, count) join finished using (place)
	),
	charged as (
		insert into usage as u (tenant_id, day, shard, jobs, wall_ms, cpu_ms, cancelled)
		select tenant_id, (now() at time zone 'UTC')::date, pg_backend_pid() % 32, count(*), sum(wall_ms), sum(cpu_ms),
			count(*) filter (where status = '` + string(jobs.StatusCancelled) + `')
		from finished group by tenant_id order by tenant_id
		on conflict (tenant_id, day, shard) do update
		set jobs = u.jobs + excluded.jobs, wall_ms = u.wall_ms + excluded.wall_ms, cpu_ms = u.cpu_ms + excluded.cpu_ms,
			cancelled = u.cancelled + excluded.cancelled
	)
	select job_id, batch_id, coalesce((select complete from counted where id = batch_id), false),
		webhook_url is not null or exists (select from counted where id = batch_id and complete and counted.webhook_url is not null)
	from finished`

// finishedDetail is the detail of a finished event. It has no message, which may quote the job's output.
type finishedDetail struct {
	Status   jobs.Status  `json:"status"`
	Verdict  jobs.Verdict `json:"verdict,omitzero"`
	ExitCode *int         `json:"exit_code,omitzero"`
	Signal   string       `json:"signal,omitzero"`
	Usage    jobs.Usage   `json:"usage,omitzero"`
}

func finish(ctx context.Context, db querier, actor string, completions []Completion) ([]FinishedJob, error) {
	var (
		ids                               []pgtype.UUID
		fences                            []int32
		statuses, verdicts                []string
		wall, cpu, sizes                  []int64
		outcomes, stdouts, stderrs, cases [][]byte
		testsFailed                       []bool
		artifacts                         artifactColumns
		events                            eventColumns
		counts                            countColumns
	)
	for i, completion := range completions {
		outcome, place := completion.Outcome, i+1
		stored, err := encodeOutcome(outcome)
		if err != nil {
			return nil, err
		}
		ids = append(ids, toUUID(completion.JobID))
		fences = append(fences, completion.Fence)
		statuses = append(statuses, string(outcome.Status))
		verdicts = append(verdicts, string(outcome.Verdict))
		testsFailed = append(testsFailed, outcome.TestsFailed)
		wall = append(wall, outcome.Usage.WallMS)
		cpu = append(cpu, outcome.Usage.CPUMS)
		sizes = append(sizes, stored.size)
		outcomes = append(outcomes, stored.outcome)
		cases = append(cases, stored.cases)
		stdouts = append(stdouts, notNull(stored.stdout))
		stderrs = append(stderrs, notNull(stored.stderr))
		artifacts.add(place, completion)
		counts.add(place, metrics.OfJob(&outcome, completion.Events))
		if err := events.addAll(place, completion.Events); err != nil {
			return nil, err
		}
		detail := finishedDetail{outcome.Status, outcome.Verdict, outcome.ExitCode, outcome.Signal, outcome.Usage}
		if err := events.add(place, time.Time{}, jobs.AuditFinished, detail); err != nil {
			return nil, err
		}
	}
	return collect(ctx, db, func(row pgx.CollectableRow) (job FinishedJob, err error) {
		var batch pgtype.UUID
		err = row.Scan(&job.JobID, &batch, &job.BatchDone, &job.Webhook)
		job.BatchID = batch.String()
		return job, err
	}, finishSQL, actor, ids, fences, statuses, verdicts, wall, cpu, sizes, outcomes, stdouts, stderrs, cases,
		events.owners, events.times, events.kinds, events.details, artifacts.places, artifacts.paths, artifacts.files,
		counts.tallies, counts.owners, counts.causes, counts.incidents, artifacts.objects, testsFailed)
}

// countColumns holds what jobs add to the metrics and toward alerts, for one statement to insert.
type countColumns struct {
	tallies []metrics.Counts
	// owners has, for each cause, the position of its job among the statement's jobs, counted from 1.
	owners    []int32
	causes    []jobs.AlertCause
	incidents []int64
}

func (c *countColumns) add(owner int, counts metrics.Counts) {
	c.tallies = append(c.tallies, counts)
	for cause, count := range counts.Incidents() {
		c.owners = append(c.owners, int32(owner))
		c.causes = append(c.causes, cause)
		c.incidents = append(c.incidents, count)
	}
}

func notNull(data []byte) []byte {
	if data == nil {
		return []byte{}
	}
	return data
}
