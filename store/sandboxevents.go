package store

import (
	"context"

	"example.com/kiln/jobs"
	"example.com/kiln/store/metrics"
)

// RecordSandboxEvents adds events that belong to no step to the audit trail of an open held sandbox.
// It returns ErrNotFound, and writes nothing, if the lease is no longer valid.
func (s *Store) RecordSandboxEvents(ctx context.Context, worker string, sandbox Lease, events []jobs.AuditEvent) error {
	var columns eventColumns
	if err := columns.addAll(1, events); err != nil {
		return err
	}
	var counts countColumns
	counts.add(1, metrics.OfEvents(events))
	tag, err := s.pool.Exec(ctx, `
		with sandbox as (select tenant_id, job_id, failures + 1 as attempt from queue where job_id = $1 and fence = $2),
		tallied as (insert into tallies select $7::jsonb from sandbox where $7::jsonb <> '{}'),
		noted as (
			insert into incidents (tenant_id, job_id, cause, count)
			select tenant_id, job_id, cause, least(count, 2147483647) from sandbox, unnest($8::text[], $9::bigint[]) as i (cause, count)
		)
		insert into audit (tenant_id, job_id, attempt, actor, time, kind, detail)
		select sandbox.*, $3, coalesce(time, now()), kind, detail
		from sandbox, unnest($4::timestamptz[], $5::text[], $6::json[]) with ordinality as e (time, kind, detail, n) order by n`,
		toUUID(sandbox.JobID), sandbox.Fence, actorOf(worker), columns.times, columns.kinds, columns.details,
		counts.tallies[0], counts.causes, counts.incidents)
	if err == nil && tag.RowsAffected() < int64(len(events)) {
		return ErrNotFound
	}
	return err
}

// MarkSandboxUsed notes that a held sandbox has state, as its first step would. From then on Requeue finishes
// it rather than queue it again. It returns ErrNotFound if the lease is no longer valid.
func (s *Store) MarkSandboxUsed(ctx context.Context, sandbox Lease) error {
	tag, err := s.pool.Exec(ctx, "update queue set stepped = true where job_id = $1 and fence = $2", toUUID(sandbox.JobID), sandbox.Fence)
	if err == nil && tag.RowsAffected() == 0 {
		return ErrNotFound
	}
	return err
}
