package store

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// Stall says why queued jobs cannot start, when the reason is not just their turn.
type Stall struct {
	Waiting    string `json:"waiting,omitzero" doc:"Why some queued jobs cannot start now, when the reason is not just their turn."`
	AllWaiting bool   `json:"all_waiting,omitzero" doc:"The reason holds for all of the tenant's jobs, and is in no job's own waiting."`
}

// WhyStalled looks at one of the tenant's jobs in each class of lanes, and at some that are released.
func (s *Store) WhyStalled(ctx context.Context, tenant Tenant) (stall Stall, err error) {
	lanes, err := collect(ctx, s.pool, scanLane, classesSQL(laneColumns)+`
		(select `+laneColumns+` from classes where tenant_id = $1 limit 100)
		union all
		(select `+laneColumns+` from queue where route is not null and worker is null and tenant_id + 0 = $1 limit 100)`, tenant.ID)
	if err != nil || len(lanes) == 0 {
		return stall, err
	}
	if tenant.MaxRunning > 0 {
		running, err := first(collect(ctx, s.pool, pgx.RowTo[int], "select count(worker) from queue where route is not null and tenant_id + 0 = $1", tenant.ID))
		if err != nil || running >= tenant.MaxRunning {
			return Stall{fmt.Sprintf("the tenant is at its cap of %d running jobs, which open sandboxes count toward", tenant.MaxRunning), true}, err
		}
	}
	stall.Waiting, err = s.whyLanesWait(ctx, lanes)
	return stall, err
}

func (s *Store) whyLanesWait(ctx context.Context, lanes []Lane) (string, error) {
	needs := make([]Need, len(lanes))
	for i, lane := range lanes {
		needs[i] = lane.Need
	}
	return s.whyWaiting(ctx, needs...)
}
