package webhook

import "example.com/kiln/store"

// These bound the tries that one sender has in flight. Each is a quarter of the next, so that a receiver, an
// origin or a tenant that hangs leaves capacity for the others.
const (
	maxPerReceiver = 8
	maxPerOrigin   = 32
	maxPerTenant   = 128
	maxPerSender   = 512
)

// share returns how many more tries each due receiver may start. It grants them round-robin, so that scarce
// capacity is spread over all receivers.
func share(due, inFlight []store.Receiver) map[store.Receiver]int {
	receivers, origins, tenants, all := map[store.Receiver]int{}, map[int64]int{}, map[int32]int{}, 0
	count := func(r store.Receiver) {
		receivers[r]++
		origins[r.Origin()]++
		tenants[r.TenantID]++
		all++
	}
	for _, r := range inFlight {
		count(r)
	}
	wanted := map[store.Receiver]int{}
	for round := range maxPerReceiver {
		for _, r := range due {
			// An origin's first try may exceed the tenant's and the sender's limits by half, so that many dead
			// origins together cannot block a live one.
			relaxed := func(limit int) int {
				if origins[r.Origin()] == 0 {
					return limit + limit/2
				}
				return limit
			}
			if receivers[r] <= round && origins[r.Origin()] < maxPerOrigin && tenants[r.TenantID] < relaxed(maxPerTenant) && all < relaxed(maxPerSender) {
				count(r)
				wanted[r]++
			}
		}
	}
	return wanted
}
