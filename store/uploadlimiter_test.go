package store_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"example.com/kiln/store"
	"example.com/kiln/store/storetest"
)

func TestOneTenantsSubmissionsCannotTakeEveryConnection(t *testing.T) {
	for name, maxQueued := range map[string]int{"with a cap": 1000, "with none": 0} {
		t.Run(name, func(t *testing.T) {
			env := storetest.New(t)
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			busy, _ := env.NewTenant(t, store.Tenant{Name: "busy", MaxQueued: maxQueued})
			// Each of its submissions stops at this lock, as it would behind a long one.
			long := must(storetest.Connect(t, env.OwnerURL).Begin(ctx))
			must(long.Exec(ctx, "select from tenants where id = $1 for update", busy.Tenant.ID))
			must(long.Exec(ctx, `insert into idempotency_keys (tenant_id, key_hash, request_hash, target)
				values ($1, sha256('key'), '', gen_random_uuid())`, busy.Tenant.ID))
			var begun, waiting sync.WaitGroup
			for range 40 {
				begun.Add(1)
				waiting.Go(func() {
					sub := submission(busy, 2, true)
					sub.IdempotencyKey = "key"
					begun.Done()
					if _, _, err := env.Store.Admit(ctx, sub); err != nil {
						t.Error(err)
					}
				})
			}
			begun.Wait()
			for range 20 {
				if _, _, err := env.Store.Admit(ctx, submission(env.Caller, 2, true)); err != nil {
					t.Errorf("another tenant's batch: %v", err)
					break
				}
			}
			check(long.Rollback(t.Context()))
			waiting.Wait()
		})
	}
}

func TestASecondPoolIsNotStarved(t *testing.T) {
	env := storetest.New(t)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	db := must(store.Open(ctx, env.DatabaseURL+"&pool_max_conns=1"))
	defer db.Close()
	second := must(db.NewPool(ctx))
	defer second.Close()

	sub := submission(env.Caller, 1, true)
	all := sub.Jobs
	sub.Jobs = func(yield func(store.NewJob, error) bool) {
		// The transaction holds db's only connection.
		if _, err := second.Heartbeat(ctx, "w", store.Profile{}, lease, nil); err != nil {
			t.Error(err)
		}
		all(yield)
	}
	admit(t, db, sub)
}
