package spool

import (
	"errors"
	"sync"
)

// These are the errors of Quota.Check.
var (
	ErrTenantQuota = errors.New("the tenant's spools have reached their quota")
	ErrTotalQuota  = errors.New("all spools together have reached their quota")
)

// Quota counts the bytes of many spools, by tenant and in total. It is safe for concurrent use.
type Quota struct {
	perTenant, total int64

	mu       sync.Mutex
	used     int64
	byTenant map[int32]int64
}

// NewQuota returns a quota of perTenant bytes for each tenant, and of total bytes for all of them.
func NewQuota(perTenant, total int64) *Quota {
	return &Quota{perTenant: perTenant, total: total, byTenant: map[int32]int64{}}
}

// Add counts bytes for the tenant. A negative number gives them back.
func (q *Quota) Add(tenant int32, bytes int64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.used += bytes
	q.byTenant[tenant] += bytes
}

// Check returns ErrTenantQuota or ErrTotalQuota if the tenant may spool no more.
func (q *Quota) Check(tenant int32) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case q.byTenant[tenant] >= q.perTenant:
		return ErrTenantQuota
	case q.used >= q.total:
		return ErrTotalQuota
	}
	return nil
}
