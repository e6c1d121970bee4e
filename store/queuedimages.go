package store

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// QueuedImages returns up to limit of the images on which the tenant's waiting jobs are to run.
// It costs one look-up for each class of lanes, however many jobs wait.
func (s *Store) QueuedImages(ctx context.Context, tenant int32, limit int) ([]string, error) {
	return collect(ctx, s.pool, pgx.RowTo[string], `
		with recursive classes as (
			(select lane, tenant_id, images from queue where route is null order by lane limit 1)
			union all
			select next.* from classes, lateral (
				select lane, tenant_id, images from queue
				where route is null and lane > (left(classes.lane::text, 8) || '`+classEnd+`')::uuid
				order by lane limit 1) next
		)
		select distinct split_part(images, ' ', 1) from classes where tenant_id = $1 limit $2`, tenant, limit)
}
