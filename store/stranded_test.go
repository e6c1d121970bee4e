package store_test

import (
	"fmt"
	"slices"
	"testing"

	"example.com/kiln/store"
	"example.com/kiln/store/storetest"
)

func TestAPermanentErrorStrandsNoOtherStep(t *testing.T) {
	env, ctx := storetest.New(t), t.Context()
	db, owner := env.Store, storetest.Connect(t, env.OwnerURL)
	sandbox, step := submission(env.Caller, 1, false), submission(env.Caller, 1, false)
	sandbox.Kind = store.KindSandbox
	step.Sandbox = admit(t, db, sandbox)
	refused, other := admit(t, db, step), admit(t, db, step)
	must(db.CancelJob(ctx, env.Caller, step.Sandbox))
	must(owner.Exec(ctx, "update results set outcome = 'not JSON'"))
	must(owner.Exec(ctx, fmt.Sprintf("alter table results add constraint unstorable check (job_id <> '%s')", refused)))

	finished, err := db.FinishStrandedSteps(ctx)
	if !store.IsPermanent(err) || !slices.Equal(finished, []store.FinishedJob{{JobID: other}}) {
		t.Errorf("%v were finished, with the error %v", finished, err)
	}
}
