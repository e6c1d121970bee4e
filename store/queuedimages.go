package store

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// QueuedImages returns up to limit of the images on which the tenant's waiting jobs are to run.
// It costs one look-up for each class of lanes, however many jobs wait.
func (s *Store) QueuedImages(ctx context.Context, tenant int32, limit int) ([]string, error) {
	return collect(ctx, s.pool, pgx.RowTo[string],
		classesSQL("lane, tenant_id, images")+" select distinct split_part(images, ' ', 1) from classes where tenant_id = $1 limit $2", tenant, limit)
}

// classesSQL defines classes, which has those columns of the first waiting job in each class of lanes.
func classesSQL(columns string) string {
	return `
		with recursive classes as (
			(select ` + columns + ` from queue where route is null order by lane limit 1)
			union all
			select next.* from classes, lateral (
				select ` + columns + ` from queue
				where route is null and lane > (left(classes.lane::text, 8) || '` + classEnd + `')::uuid
				order by lane limit 1) next
		)`
}
