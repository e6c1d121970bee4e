package live

import (
	"net/http"
	"sync"
)

// maxTenantCalls is a quarter of what the link from an API node carries, so that one tenant cannot fill it.
const maxTenantCalls = 1024

// callLimiter counts each tenant's open calls. The zero value is ready for use.
type callLimiter struct {
	mu   sync.Mutex
	open map[int32]int
}

// begin counts a call until end is called, or refuses it.
func (l *callLimiter) begin(tenant int32) (end func(), err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.open[tenant] >= maxTenantCalls {
		refusal := problem(http.StatusTooManyRequests, "the tenant has %d open calls on this worker, which is the maximum", maxTenantCalls)
		refusal.RetryAfterSeconds = 1
		return nil, refusal
	}
	if l.open == nil {
		l.open = map[int32]int{}
	}
	l.open[tenant]++
	return sync.OnceFunc(func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.open[tenant]--
	}), nil
}
