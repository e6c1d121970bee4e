package live

import "testing"

func TestOneTenantsCallsDoNotUseUpAnothers(t *testing.T) {
	var limiter callLimiter
	var end func()
	for i := range maxTenantCalls {
		var err error
		if end, err = limiter.begin(1); err != nil {
			t.Fatalf("call %d: %v", i, err)
		}
	}
	_, surplus := limiter.begin(1)
	_, other := limiter.begin(2)
	end()
	_, later := limiter.begin(1)
	if surplus == nil || other != nil || later != nil {
		t.Errorf("one call too many gave %v, another tenant's %v, and one after an end %v", surplus, other, later)
	}
}
