package store

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// SandboxWorker says where a held sandbox is.
type SandboxWorker struct {
	// SandboxID is the sandbox's id in its usual spelling.
	SandboxID string
	Finished  bool
	// WorkerID is empty unless a registered worker has claimed the sandbox. RelayKey is that worker's.
	WorkerID string
	RelayKey []byte
}

// SandboxWorker finds the worker of one of the tenant's held sandboxes, or returns ErrNotFound.
func (s *Store) SandboxWorker(ctx context.Context, tenant int32, id string) (SandboxWorker, error) {
	return first(collect(ctx, s.pool, pgx.RowToStructByPos[SandboxWorker], `
		select j.id, q.job_id is null, coalesce(w.id, ''), decode(w.profile ->> 'relay_key', 'base64')
		from jobs j left join queue q on q.job_id = j.id left join workers w on w.id = q.worker
		where j.id = $2 and j.tenant_id = $1 and j.kind = $3`, tenant, toUUID(id), KindSandbox))
}
