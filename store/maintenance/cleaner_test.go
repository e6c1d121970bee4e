package maintenance

import (
	"testing"
	"time"

	"example.com/kiln/store"
	"example.com/kiln/store/storetest"
)

func TestTheCleanerGoesOnUntilNothingIsPastRetention(t *testing.T) {
	r := newRig(t)
	r.finish()
	r.admit(store.Submission{})
	// These take several passes, and are all gone before the interval has passed once.
	must(storetest.Connect(t, r.OwnerURL).Exec(t.Context(), `
		insert into incidents (time, job_id, tenant_id, count, cause)
		select now() - interval '2 days', gen_random_uuid(), 1, 1, 'kills' from generate_series(1, 2500)`))
	r.start(Cleaner{Store: r.Store, Log: r.log, Retention: store.Retention{Results: time.Microsecond}, Interval: time.Minute})
	r.awaitCount("select count(*) from incidents", 0)
	r.awaitCount("select count(*) from results", 0)
	r.awaitCount("select count(*) from jobs", 1)
}
