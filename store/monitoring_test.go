package store_test

import (
	"testing"
	"time"

	"example.com/kiln/jobs"
	"example.com/kiln/store"
	"example.com/kiln/store/storetest"
)

func TestAStepCountsOnceTowardMetricsAndAlerts(t *testing.T) {
	t.Parallel()
	env := storetest.New(t)
	db, step := env.Store, submission(env.Caller, 1, false)
	step.Sandbox = admit(t, db, submission(env.Caller, 1, false))
	quiet, denied := passed(store.Lease{JobID: admit(t, db, step)}), passed(store.Lease{JobID: admit(t, db, step)})
	denied.Events = []jobs.AuditEvent{{Kind: jobs.AuditEgressDenied, Detail: map[string]any{"count": int64(3)}}}
	for _, completion := range []store.Completion{quiet, denied, denied} {
		check(db.FinishStep(t.Context(), "w", completion))
	}
	alerts := must(db.RaiseAlerts(t.Context(), store.AlertPolicy{Window: time.Hour, Thresholds: map[jobs.AlertCause]int64{jobs.CauseEgressDenials: 3}}))
	if counts := must(db.Stats(t.Context())).Counts; counts["jobs_finished_total/ok"] != 2 || len(alerts) != 1 || alerts[0].Count != 3 {
		t.Errorf("counted %v, and raised %+v", counts, alerts)
	}
}

func TestABatchsEventsAreFoundAfterItIsGone(t *testing.T) {
	t.Parallel()
	env := storetest.New(t)
	db := env.Store
	batch := admit(t, db, submission(env.Caller, 2, true))
	admit(t, db, submission(env.Caller, 1, false))
	finish(t, db, start(t, db, 2)...)
	for _, keep := range []time.Duration{time.Hour, time.Microsecond} {
		for must(db.Purge(t.Context(), store.Retention{Results: keep})) > 0 {
		}
		for id, want := range map[string]int{batch: 6, store.NewID(): 0, "nonsense": 0} {
			events, _, err := db.SearchAudit(t.Context(), store.AuditQuery{Tenant: env.Caller.Tenant.ID, BatchID: id}, store.Page{})
			if len(must(events, err)) != want {
				t.Errorf("keeping results for %s, %s has %v", keep, id, kinds(events))
			}
		}
	}
}
