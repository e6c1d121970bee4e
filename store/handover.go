package store

import (
	"context"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"example.com/kiln/jobs"
)

// Isolation returns the weakest backend on which a snapshot that backend took can start. Docker cannot mount what another has saved.
func (o SnapshotOrigin) Isolation() jobs.Isolation { return isolationAfter(o.Backend) }

func isolationAfter(backend jobs.Isolation) jobs.Isolation {
	if backend.Meets(jobs.IsolationGVisor) {
		return jobs.IsolationGVisor
	}
	return backend
}

// HandOver puts a held sandbox back in the queue, to start from a snapshot of itself that is in the bucket. Its waiting steps
// and its expiry stay. Its error is ErrNotFound if the lease is no longer valid, or the sandbox has been closed.
func (s *Store) HandOver(ctx context.Context, worker string, sandbox Lease, snapshot NewSnapshot) error {
	type place struct {
		Lane      pgtype.UUID
		Isolation jobs.Isolation
	}
	return s.transact(ctx, func(tx pgx.Tx) error {
		was, err := first(collect(ctx, tx, pgx.RowToStructByPos[place],
			"select lane, isolation from queue where job_id = $1 and fence = $2 and not cancelled for update", toUUID(sandbox.JobID), sandbox.Fence))
		if err != nil {
			return err
		}
		if least := isolationAfter(jobs.Isolation(snapshot.Backend)); !was.Isolation.Meets(least) {
			was.Isolation = least
		}
		need := Need{Images: []string{jobs.DefaultImage}, Snapshot: snapshot.SnapshotRef}
		batch := &pgx.Batch{}
		batch.Queue(`
			insert into snapshots (id, tenant_id, sandbox_id, name, store, bytes, processes, backend, image, inherited, secrets, expires_at, manifest, handover)
			values ($1, $2, $3, '', $4, $5, $6, $7, $8, '{}', coalesce($9::jsonb, '{}'), 'infinity', $10, true)`,
			toUUID(snapshot.ID), snapshot.Tenant, toUUID(sandbox.JobID), snapshot.Store, snapshot.Bytes, snapshot.Processes, snapshot.Backend, snapshot.Image,
			snapshot.Secrets, snapshot.Manifest)
		batch.Queue(`
			update queue set route = null, released_at = null, worker = null, lease_until = null, phase = null, stepped = false,
				fence = fence + 1, awaited_setup = '', lane = $2, isolation = $3, images = $4
			where job_id = $1`, toUUID(sandbox.JobID), sideLane(was.Lane, snapshot.ID), was.Isolation, strings.Join(need.onDisk(), " "))
		batch.Queue("insert into audit (tenant_id, job_id, kind, actor, detail) values ($1, $2, $3, $4, json_build_object('processes', $5::boolean, 'bytes', $6::bigint))",
			snapshot.Tenant, toUUID(sandbox.JobID), jobs.AuditHandedOver, actorOf(worker), snapshot.Processes, snapshot.Bytes)
		if err := tx.SendBatch(ctx, batch).Close(); err != nil {
			return err
		}
		return snapshot.referToObjects(ctx, tx)
	})
}
