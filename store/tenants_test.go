package store_test

import (
	"sync"
	"testing"

	"example.com/kiln/store"
	"example.com/kiln/store/storetest"
)

func TestConcurrentChangesToATenantAllCount(t *testing.T) {
	db := storetest.New(t).Store
	const changes = 20
	var operators sync.WaitGroup
	for range changes {
		operators.Go(func() {
			must(db.ChangeTenant(t.Context(), store.DefaultTenant, func(tenant *store.Tenant) { tenant.MaxQueued++ }))
		})
	}
	operators.Wait()
	if got := must(db.Tenant(t.Context(), store.DefaultTenant)).MaxQueued; got != changes {
		t.Errorf("%d of %d changes were kept", got, changes)
	}
}
