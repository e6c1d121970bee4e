package budget_test

import (
	"context"
	"testing"
	"testing/synctest"

	"example.com/kiln/internal/budget"
)

const mib = 1 << 20

// reserve starts a reservation, and returns a function that says whether it has been granted.
func reserve(ctx context.Context, tenant int32, bytes int64) (granted func() bool) {
	outcome := make(chan struct{}, 1)
	go func() {
		if budget.Reserve(ctx, tenant, bytes) == nil {
			outcome <- struct{}{}
		}
	}()
	synctest.Wait()
	return func() bool {
		synctest.Wait()
		return len(outcome) > 0
	}
}

func TestOneTenantsReadersLeaveCapacityForAnothers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := budget.New(8 * mib)
		open := func() context.Context {
			ctx, _ := b.Open(t.Context())
			return ctx
		}
		first := open()
		huge, second := reserve(first, 1, 100*mib), reserve(open(), 1, mib)
		small, other, third := reserve(open(), 1, budget.FreeBytes), reserve(open(), 2, 4*mib), reserve(open(), 3, mib)
		if !huge() || second() || !small() || !other() || third() {
			t.Error("granted:", huge(), second(), small(), other(), third())
		}
		budget.Release(first)
		if !second() || !third() {
			t.Error("granted after the release:", second(), third())
		}
	})
}

func TestRequestsThatNeedMoreGoOnOneAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := budget.New(8 * mib)
		first, account := b.Open(t.Context())
		second, _ := b.Open(t.Context())
		reserve(first, 1, 2*mib)
		reserve(second, 1, 2*mib)
		ahead, again, behind := reserve(first, 1, 2*mib), reserve(first, 1, 2*mib), reserve(second, 1, 2*mib)
		if !ahead() || !again() || behind() {
			t.Error("granted:", ahead(), again(), behind())
		}
		account.Close()
		if !behind() {
			t.Error("the second still waits")
		}
	})
}

func TestAClosedAccountKeepsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := budget.New(8 * mib)
		late, account := b.Open(t.Context())
		account.Close()
		next, _ := b.Open(t.Context())
		if !reserve(late, 1, 4*mib)() || !reserve(next, 1, 4*mib)() {
			t.Error("a read after the end of its request took the tenant's share for good")
		}
	})
}
