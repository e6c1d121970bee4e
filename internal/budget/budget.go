// Package budget bounds the stored bytes that a node's requests hold in memory at once.
//
// Each request has an Account in its context. The store reserves from it before it
// reads something large, and the request releases it as soon as the answer is encoded.
// No request holds a reservation while it waits for a job or for its client.
package budget

import (
	"context"
	"math"
	"sync"

	"golang.org/x/sync/semaphore"
)

// FreeBytes is how much a read may take with no reservation, so that small reads never wait behind large ones.
const FreeBytes = 512 << 10

// Budget is the bytes that all requests share. One tenant gets at most half of them.
type Budget struct {
	all   *semaphore.Weighted
	share int64
	// overdraft lets one request at a time exceed the budget. Requests that have some bytes and need more would
	// otherwise wait for each other for ever.
	overdraft *semaphore.Weighted

	mu       sync.Mutex
	byTenant map[int32]*semaphore.Weighted
}

// New returns a budget of so many bytes.
func New(bytes int64) *Budget {
	return &Budget{
		all: semaphore.NewWeighted(bytes), share: bytes / 2, overdraft: semaphore.NewWeighted(1),
		byTenant: map[int32]*semaphore.Weighted{},
	}
}

func (b *Budget) shareOf(tenant int32) *semaphore.Weighted {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.byTenant[tenant] == nil {
		b.byTenant[tenant] = semaphore.NewWeighted(b.share)
	}
	return b.byTenant[tenant]
}

// acquire queues in the tenant's share first, so that one tenant's many readers are not all ahead of another's.
func (b *Budget) acquire(ctx context.Context, tenant int32, bytes int64) error {
	share := b.shareOf(tenant)
	if err := share.Acquire(ctx, bytes); err != nil {
		return err
	}
	if err := b.all.Acquire(ctx, bytes); err != nil {
		share.Release(bytes)
		return err
	}
	return nil
}

func (b *Budget) tryAcquire(tenant int32, bytes int64) bool {
	share := b.shareOf(tenant)
	if !share.TryAcquire(bytes) {
		return false
	}
	if !b.all.TryAcquire(bytes) {
		share.Release(bytes)
		return false
	}
	return true
}

func (b *Budget) release(tenant int32, bytes int64) {
	b.all.Release(bytes)
	b.shareOf(tenant).Release(bytes)
}

// Account is what one request holds of a budget. A request reads for one tenant.
type Account struct {
	budget *Budget

	mu        sync.Mutex
	tenant    int32
	bytes     int64
	overdrawn bool
	closed    bool
}

type accountKey struct{}

// Open returns a context that carries a new account, which must be closed.
func (b *Budget) Open(ctx context.Context) (context.Context, *Account) {
	account := &Account{budget: b}
	return context.WithValue(ctx, accountKey{}, account), account
}

// Allowance is how much a read under ctx may take with no reservation. Without an account there is no bound.
func Allowance(ctx context.Context) int64 {
	if ctx.Value(accountKey{}) == nil {
		return math.MaxInt64
	}
	return FreeBytes
}

// Reserve adds bytes to the reservation of the account in ctx. It waits until they are free, or until ctx ends. A
// request for more than a tenant's share reserves the whole share.
func Reserve(ctx context.Context, tenant int32, bytes int64) error {
	a, ok := ctx.Value(accountKey{}).(*Account)
	if !ok || bytes <= FreeBytes {
		return nil
	}
	a.mu.Lock()
	holding, overdrawn := a.bytes > 0, a.overdrawn
	a.mu.Unlock()

	bytes = min(bytes, a.budget.share)
	switch {
	case overdrawn:
	case !holding:
		if err := a.budget.acquire(ctx, tenant, bytes); err != nil {
			return err
		}
		a.add(tenant, bytes, false)
	default:
		if a.budget.tryAcquire(tenant, bytes) {
			a.add(tenant, bytes, false)
			return nil
		}
		if err := a.budget.overdraft.Acquire(ctx, 1); err != nil {
			return err
		}
		a.add(tenant, 0, true)
	}
	return nil
}

// Release gives back all that the account in ctx holds. Call it when what was read is no longer referred to.
func Release(ctx context.Context) {
	if a, ok := ctx.Value(accountKey{}).(*Account); ok {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.release()
	}
}

// Reserved says whether the account holds a reservation, and for which tenant.
func (a *Account) Reserved() (tenant int32, reserved bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.tenant, a.bytes > 0 || a.overdrawn
}

// Close releases the account. A read that outlasts its request still waits for the budget, but keeps no
// reservation.
func (a *Account) Close() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.closed = true
	a.release()
}

func (a *Account) add(tenant int32, bytes int64, overdrawn bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.tenant = tenant
	a.bytes += bytes
	a.overdrawn = a.overdrawn || overdrawn
	if a.closed {
		a.release()
	}
}

func (a *Account) release() {
	if a.bytes > 0 {
		a.budget.release(a.tenant, a.bytes)
	}
	if a.overdrawn {
		a.budget.overdraft.Release(1)
	}
	a.bytes, a.overdrawn = 0, false
}
