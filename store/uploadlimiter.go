package store

import (
	"context"
	"sync"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/semaphore"
)

// uploadLimiter queues uploads in memory, so that one tenant cannot take every Postgres connection.
// One tenant's uploads may use a third of the pool, and all uploads together two thirds.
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

func (l *uploadLimiter) of(tenant int32) *semaphore.Weighted {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.byTenant[tenant] == nil {
		l.byTenant[tenant] = semaphore.NewWeighted(l.perTenant)
	}
	return l.byTenant[tenant]
}

// transactUpload is like transact, for a tenant's upload that may be long, and waits for the uploadLimiter first.
// Set alone if work locks the tenant's row: the tenant's other uploads would only wait for that lock on a connection.
func (s *Store) transactUpload(ctx context.Context, tenant int32, alone bool, work func(pgx.Tx) error) error {
	own, weight := s.uploads.of(tenant), int64(1)
	if alone {
		weight = s.uploads.perTenant
	}
	if err := own.Acquire(ctx, weight); err != nil {
		return err
	}
	defer own.Release(weight)
	if err := s.uploads.all.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.uploads.all.Release(1)
	return s.transact(ctx, work)
}
