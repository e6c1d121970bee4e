package webhook

import "example.com/kiln/store"

// The most tries that one sender has under way. Each is a quarter of the next, so
// that what hangs at one level leaves room for its neighbours.
const (
	maxOfReceiver = 8
	maxOfOrigin   = 32
	maxOfTenant   = 128
	maxInAll      = 512
)

// share says how many more tries each due receiver may start beside those under way.
// It deals one at a time, so that what room there is goes round.
func share(due, underWay []store.Receiver) map[store.Receiver]int {
	receivers, origins, tenants, all := map[store.Receiver]int{}, map[int64]int{}, map[int32]int{}, 0
	count := func(r store.Receiver) {
		receivers[r]++
		origins[r.Origin()]++
		tenants[r.TenantID]++
		all++
	}
	for _, r := range underWay {
		count(r)
	}
	wanted := map[store.Receiver]int{}
	for round := range maxOfReceiver {
		for _, r := range due {
			// An origin's first try may go past the wider bounds by half, so that
			// many dead ones together still leave room for a live one.
			slack := func(most int) int {
				if origins[r.Origin()] == 0 {
					return most + most/2
				}
				return most
			}
			if receivers[r] <= round && origins[r.Origin()] < maxOfOrigin && tenants[r.TenantID] < slack(maxOfTenant) && all < slack(maxInAll) {
				count(r)
				wanted[r]++
			}
		}
	}
	return wanted
}
