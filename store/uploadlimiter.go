package store

import (
	"context"
	"sync"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/semaphore"
)

// uploadLimiter has tenants' uploads wait in this process, and not on a connection.
// One tenant may hold a third of the pool with them, and all together two thirds.
type uploadLimiter struct {
	perTenant int64
	all       *semaphore.Weighted

	mu       sync.Mutex
	byTenant map[int32]*semaphore.Weighted
}

func newUploadLimiter(connections int32) *uploadLimiter {
	third := max(1, int64(connections)/3)
	return &uploadLimiter{perTenant: third, all: semaphore.NewWeighted(2 * third), byTenant: map[int32]*semaphore.Weighted{}}
}

func (t *uploadLimiter) of(tenant int32) *semaphore.Weighted {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byTenant[tenant] == nil {
		t.byTenant[tenant] = semaphore.NewWeighted(t.perTenant)
	}
	return t.byTenant[tenant]
}

// transactInTurn is transact for a tenant's work that may be long. Work that
// locks the tenant's row goes alone, since any more of it would only wait there.
func (s *Store) transactInTurn(ctx context.Context, tenant int32, alone bool, work func(pgx.Tx) error) error {
	own, weight := s.turns.of(tenant), int64(1)
	if alone {
		weight = s.turns.perTenant
	}
	if err := own.Acquire(ctx, weight); err != nil {
		return err
	}
	defer own.Release(weight)
	if err := s.turns.all.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.turns.all.Release(1)
	return s.transact(ctx, work)
}
