package store

import (
	"context"
	"time"
)

// Retention says how long things are kept. A field that is zero keeps them for ever.
// The audit log's retention is in MigrateOptions, because only the schema's owner may set it.
type Retention struct {
	// Results counts from when a single job, or a whole batch, finishes. The job and its idempotency key are deleted with
	// the result, but not while its webhook is pending. A delivery is kept as long, from its event or its last redelivery.
	Results time.Duration
	// Artifacts counts from the end of their job. They never outlive its result.
	Artifacts time.Duration
	// Blobs counts from their last use. One that an unfinished job may need is kept.
	Blobs time.Duration
	// Layers counts from the last use of a layer or a set-up that workers share, or of an image that has no name.
	Layers time.Duration
	// Orphans is how long bytes stay in the bucket once nothing refers to them.
	Orphans time.Duration
}

// DefaultRetention is what applies unless the operator says otherwise.
var DefaultRetention = Retention{
	Results: 30 * 24 * time.Hour, Artifacts: 7 * 24 * time.Hour, Blobs: 30 * 24 * time.Hour, Layers: 7 * 24 * time.Hour, Orphans: time.Hour,
}

// The most rows that one step deletes from a table of small rows, and of large ones.
const (
	purgeRows      = 1000
	purgeLargeRows = 50
)

// purgeJobs deletes all that belongs to the jobs of the CTE expired_jobs.
const purgeJobs = `
	no_results as (delete from results where job_id = any (array(select id from expired_jobs))),
	no_artifacts as (delete from artifacts where job_id = any (array(select id from expired_jobs))),
	no_keys as (delete from idempotency_keys where target = any (array(select id from expired_jobs))),
	no_jobs as (delete from jobs where id = any (array(select id from expired_jobs)))`

const (
	purgeSingles = `
		with expired_jobs as (
			select job_id as id from results r where batch_id is null and finished_at < now() - $1::interval
				and not exists (select from deliveries where job_id = r.job_id and state = 'pending' offset 0)
			order by finished_at limit $2
		),` + purgeJobs + `
		select count(*) from expired_jobs`

	// purgeBatches hides a few batches, deletes some of their jobs, and deletes those of them that have none left.
	purgeBatches = `
		with old as (
			select id from batches b where finished_at < now() - $1::interval
				and not exists (select from deliveries where batch_id = b.id and state = 'pending' offset 0)
			order by finished_at limit 100
		),
		emptied as (select id from old where (select position from jobs where batch_id = old.id limit 1) is null),
		expired_jobs as (select job.id from old, lateral (select id from jobs where batch_id = old.id limit $2) job limit $2),
		hidden as (
			update batches set expired = true where id = any (array(select id from old except select id from emptied)) and not expired
		),
		no_batch_keys as (delete from idempotency_keys where target = any (array(select id from old))),
		no_batches as (delete from batches where id = any (array(select id from emptied))),` + purgeJobs + `
		select (select count(*) from expired_jobs) + (select count(*) from emptied)`

	purgeArtifacts = `
		with purged as (
			delete from artifacts where ctid = any (array(
				select ctid from artifacts where created_at < now() - $1::interval order by created_at limit $2))
			returning 1)
		select count(*) from purged`

	purgeDeliveries = `
		with purged as (
			delete from deliveries where id = any (array(
				select id from deliveries where next_at is null and wanted_at < now() - $1::interval
				order by wanted_at limit $2 for update skip locked))
			returning 1)
		select count(*) from purged`

	purgeIncidents = `
		with purged as (
			delete from incidents where ctid = any (array(
				select ctid from incidents where time < now() - $1::interval order by time limit $2))
			returning 1)
		select count(*) from purged`

	// A job touches its blobs and its image shortly before it is admitted, so one last
	// used well before the oldest unfinished job was admitted is needed by none.
	isUnneeded = `used_at < least(
		now() - $1::interval,
		(select created_at from jobs where id = (select job_id from queue order by job_id limit 1)) - interval '1 hour')`

	purgeBlobs = `
		with purged as (
			delete from blobs where id = any (array(
				select id from blobs where ` + isUnneeded + ` order by used_at limit $2 for update skip locked))
			returning 1)
		select count(*) from purged`

	purgeImages = `
		with purged as (
			delete from images where id = any (array(
				select id from images where ` + isUnneeded + ` and not exists (select from image_names where image_id = id)
				order by used_at limit $2 for update skip locked))
			returning 1)
		select count(*) from purged`

	purgeSharedFiles = `
		with purged as (
			delete from shared_files where key = any (array(
				select key from shared_files where used_at < now() - $1::interval order by used_at limit $2 for update skip locked))
			returning 1)
		select count(*) from purged`
)

// Purge deletes a limited number of rows that are past their retention, and returns how many.
// The caller repeats it until that is zero.
func (s *Store) Purge(ctx context.Context, keep Retention) (int64, error) {
	var total int64
	if err := s.pool.QueryRow(ctx, "select audit_purge($1)", purgeRows).Scan(&total); err != nil {
		return 0, err
	}
	for _, step := range []struct {
		sql  string
		age  time.Duration
		rows int
	}{
		{purgeSingles, keep.Results, purgeRows},
		{purgeBatches, keep.Results, purgeRows},
		{purgeDeliveries, keep.Results, purgeRows},
		{purgeIncidents, MaxAlertWindow, purgeRows},
		{purgeArtifacts, keep.Artifacts, purgeLargeRows},
		{purgeBlobs, keep.Blobs, purgeLargeRows},
		{purgeImages, keep.Layers, purgeLargeRows},
		{purgeSharedFiles, keep.Layers, purgeRows},
	} {
		if step.age <= 0 {
			continue
		}
		var purged int64
		if err := s.pool.QueryRow(ctx, step.sql, step.age, step.rows).Scan(&purged); err != nil {
			return total, err
		}
		total += purged
	}
	_, err := s.pool.Exec(ctx, "delete from workers where lease_until < now() - "+forgetWorkerAfter)
	return total, err
}
