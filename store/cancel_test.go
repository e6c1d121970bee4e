package store_test

import (
	"fmt"
	"testing"
	"time"

	"example.com/kiln/jobs"
	"example.com/kiln/store"
	"example.com/kiln/store/storetest"
)

func TestALostWorkersJobIsCancelledWithNoWorkersHelp(t *testing.T) {
	env, ctx := storetest.New(t), t.Context()
	db, tenant := env.Store, env.Caller.Tenant.ID
	admit(t, db, submission(env.Caller, 5, true))
	claims := start(t, db, 5)
	late, repeated, early, alive, wanted := claims[0], claims[1], claims[2], claims[3], claims[4]
	cancel := func(claims ...store.Claim) {
		for _, claim := range claims {
			must(db.CancelJob(ctx, env.Caller, claim.JobID))
		}
	}
	wantEnded := func(claim store.Claim) {
		t.Helper()
		result, trail := must(db.Result(ctx, tenant, claim.JobID)), fmt.Sprint(kinds(must(db.Audit(ctx, tenant, claim.JobID))))
		if result.Status != jobs.StatusCancelled || trail != "[submitted claimed cancel_requested finished]" || len(finish(t, db, claim)) > 0 {
			t.Errorf("the job came to %+v, with the trail %s", result, trail)
		}
	}

	cancel(repeated, early, alive)
	must(db.Heartbeat(ctx, "w", store.Profile{}, -time.Second, []store.Lease{late.Lease, repeated.Lease, early.Lease, wanted.Lease}))
	cancel(late, repeated)
	wantEnded(late)
	wantEnded(repeated)
	if ended := must(db.EndOrphans(ctx)); len(ended) != 1 {
		t.Errorf("the orphans were %+v", ended)
	}
	wantEnded(early)
	if ended := finish(t, db, alive, wanted); len(ended) != 2 {
		t.Errorf("of a live worker's job and one that was not cancelled, only %+v were left", ended)
	}
}
