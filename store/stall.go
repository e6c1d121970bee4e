package store

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// WhyStalled says why some of the tenant's queued jobs cannot start, or returns "" if they only wait their turn.
// Like QueuedImages, it looks at one job of each class of lanes, and also at some that are released.
func (s *Store) WhyStalled(ctx context.Context, tenant Tenant) (string, error) {
	lanes, err := collect(ctx, s.pool, scanLane, classesSQL(laneColumns)+`
		(select `+laneColumns+` from classes where tenant_id = $1 limit 100)
		union all
		(select `+laneColumns+` from queue where route is not null and worker is null and tenant_id + 0 = $1 limit 100)`, tenant.ID)
	if err != nil || len(lanes) == 0 {
		return "", err
	}
	reason, err := s.whyLanesWait(ctx, lanes)
	if err != nil || reason != "" || tenant.MaxRunning == 0 {
		return reason, err
	}
	running, err := first(collect(ctx, s.pool, pgx.RowTo[int], "select count(worker) from queue where route is not null and tenant_id + 0 = $1", tenant.ID))
	if running >= tenant.MaxRunning {
		reason = fmt.Sprintf("the tenant is at its cap of %d running jobs, which open sandboxes count toward", tenant.MaxRunning)
	}
	return reason, err
}

func (s *Store) whyLanesWait(ctx context.Context, lanes []Lane) (string, error) {
	needs := make([]Need, len(lanes))
	for i, lane := range lanes {
		needs[i] = lane.Need
	}
	return s.whyWaiting(ctx, needs...)
}
