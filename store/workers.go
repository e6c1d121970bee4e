package store

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
)

type cachedFleet struct {
	Fleet
	readAt time.Time
}

const forgetWorkerAfter = "interval '1 minute'"

// Workers returns the registered workers.
func (s *Store) Workers(ctx context.Context) (Fleet, error) {
	readAt := time.Now()
	fleet, err := collect(ctx, s.pool, func(row pgx.CollectableRow) (w Worker, err error) {
		err = row.Scan(&w.ID, &w.Profile, &w.StartedAt, &w.Alive)
		return w, err
	}, "select id, profile, started_at, lease_until > now() from workers where lease_until > now() - "+forgetWorkerAfter+" order by id")
	if err != nil {
		return nil, err
	}
	s.cacheFleet(&cachedFleet{Fleet: fleet, readAt: readAt})
	return fleet, nil
}

// cacheFleet keeps fresh for RecentWorkers, unless a read that began later has finished first.
func (s *Store) cacheFleet(fresh *cachedFleet) {
	for {
		kept := s.fleet.Load()
		if kept != nil && kept.readAt.After(fresh.readAt) {
			return
		}
		swapped := s.fleet.CompareAndSwap(kept, fresh)
		if swapped {
			return
		}
	}
}

// RecentWorkers is like Workers, but may return a copy that is up to a second old. The caller must not change it.
// It never returns an empty fleet from the cache, so the first worker counts from the moment that it is ready.
func (s *Store) RecentWorkers(ctx context.Context) (Fleet, error) {
	if cached := s.fleet.Load(); cached != nil && len(cached.Fleet) > 0 && time.Since(cached.readAt) < time.Second {
		return cached.Fleet, nil
	}
	return s.Workers(ctx)
}

// whyWaiting explains why the first of the needs that is blocked cannot start, or returns "". It checks
// a reason from the cached fleet against a fresh one, so only the answer "" can be a second out of date.
func (s *Store) whyWaiting(ctx context.Context, needs ...Need) (reason string, err error) {
	for _, read := range []func(context.Context) (Fleet, error){s.RecentWorkers, s.Workers} {
		fleet, err := read(ctx)
		if err != nil {
			return "", err
		}
		i := slices.IndexFunc(needs, func(need Need) bool { return fleet.waiting(need) != "" })
		if i < 0 {
			return "", nil
		}
		reason = fleet.waiting(needs[i])
	}
	return reason, nil
}

// Deregister takes a worker off the list.
func (s *Store) Deregister(ctx context.Context, worker string) error {
	_, err := s.pool.Exec(ctx, "delete from workers where id = $1", worker)
	return err
}
