package maintenance

import (
	"testing"
	"time"

	"example.com/kiln/jobs"
	"example.com/kiln/store"
)

func TestAnAlertIsRaisedAtItsThreshold(t *testing.T) {
	r := newRig(t)
	policy := store.AlertPolicy{Window: time.Hour, Every: time.Hour, Thresholds: map[jobs.AlertCause]int64{jobs.CauseEgressDenials: 2}}
	r.start(Alerter{Store: r.Store, Log: r.log, Policy: policy, Interval: 10 * time.Millisecond})
	for range 2 {
		r.finish(jobs.AuditEvent{Kind: jobs.AuditEgressDenied})
	}
	r.awaitCount("select count(*) from audit where kind = '"+string(jobs.AuditAlert)+"' and detail ->> 'count' = '2'", 1)
}
