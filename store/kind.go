package store

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// Kind says what a row of the table jobs is. It is set at admission and never changes.
type Kind string

// The kinds.
const (
	// KindJob is a plain job, which runs one program and finishes.
	KindJob Kind = "job"
	// KindSandbox is a held sandbox. It is queued and claimed like a job, and then runs steps.
	KindSandbox Kind = "sandbox"
	// KindStep is a step of a held sandbox. It waits in the table steps, and has no row in the queue.
	KindStep Kind = "step"
	// KindBuild builds an image. It is queued and claimed like a job.
	KindBuild Kind = "build"
)

// Kind returns the kind of one of the tenant's jobs.
func (s *Store) Kind(ctx context.Context, tenant int32, id string) (Kind, error) {
	return first(collect(ctx, s.pool, pgx.RowTo[Kind], "select kind from jobs where id = $2 and tenant_id = $1", tenant, toUUID(id)))
}
