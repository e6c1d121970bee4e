package store

import (
	"context"

	"github.com/jackc/pgx/v5"

	"example.com/kiln/jobs"
)

// State returns how far one of the tenant's jobs has come, without reading its result.
func (s *Store) State(ctx context.Context, tenant int32, id string) (jobs.State, error) {
	return first(collect(ctx, s.pool, pgx.RowTo[jobs.State],
		"select "+stateColumn+" from jobs j"+joinResult+joinQueue+"where j.id = $2 and j.tenant_id = $1", tenant, toUUID(id)))
}

// Versions returns a number for each id of an unfinished job or batch, and leaves out any other id.
// The number changes when the job is claimed or queued again, or when a job of the batch finishes.
func (s *Store) Versions(ctx context.Context, ids []string) (map[string]int64, error) {
	type versioned struct {
		Place   int
		Version int64
	}
	rows, err := collect(ctx, s.pool, pgx.RowToStructByPos[versioned], `
		select place, version from unnest($1::uuid[]) with ordinality as wanted (id, place), lateral (
			select fence from queue where job_id = wanted.id
			union all select (worker is not null)::integer from steps where job_id = wanted.id
			union all select done from batches where id = wanted.id and finished_at is null
			limit 1) unfinished (version)`, toUUIDs(ids))
	versions := make(map[string]int64, len(rows))
	for _, row := range rows {
		versions[ids[row.Place-1]] = row.Version
	}
	return versions, err
}
