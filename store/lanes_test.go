package store_test

import (
	"slices"
	"testing"

	"example.com/kiln/jobs"
	"example.com/kiln/store"
	"example.com/kiln/store/storetest"
)

func TestAFloodOfLanesIsReadInPartAndHidesNothing(t *testing.T) {
	env, ctx := storetest.New(t), t.Context()
	db := env.Store
	small := store.Profile{Backend: jobs.IsolationGVisor, Resources: smallNeed.Resources, Images: smallNeed.Images, Ready: smallNeed.Images}
	must(db.Heartbeat(ctx, "small", small, 10*lease, nil))
	batchOf := func(caller store.Caller, count int, change func(int, *store.NewJob)) string {
		sub, i := submission(caller, count, true), 0
		plain := sub.Jobs
		sub.Jobs = func(yield func(store.NewJob, error) bool) {
			for job, err := range plain {
				change(i, &job)
				i++
				if !yield(job, err) {
					return
				}
			}
		}
		return admit(t, db, sub)
	}
	asItIs := func(int, *store.NewJob) {}
	tooLarge := func(i int, job *store.NewJob) { job.Need.CPUs = 2 + float64(i)/1000 }
	sizes, _ := env.NewTenant(t, store.Tenant{Name: "sizes"})
	quiet, _ := env.NewTenant(t, store.Tenant{Name: "quiet"})

	batchOf(sizes, 3000, func(i int, job *store.NewJob) { job.Need.CPUs = 1 / float64(i+1) })
	want := map[string]string{"the oldest batch": batchOf(env.Caller, 1, tooLarge)}
	for range 400 {
		batchOf(env.Caller, 1, tooLarge)
	}
	want["a batch behind many sizes"] = batchOf(sizes, 1, asItIs)
	want["the only batch that fits"] = batchOf(env.Caller, 1, asItIs)
	want["another tenant's"] = batchOf(quiet, 1, asItIs)
	want["a higher priority"] = batchOf(env.Caller, 1, func(i int, job *store.NewJob) { tooLarge(i, job); job.Priority = jobs.PriorityHigh })
	want["another image"] = batchOf(env.Caller, 1, func(_ int, job *store.NewJob) { job.Need.Images = []string{"other"} })

	backlog := must(db.Backlog(ctx))
	if len(backlog.Lanes) > 300 || !backlog.Crowded[sizes.Tenant.ID] || !backlog.Crowded[env.Caller.Tenant.ID] || backlog.Crowded[quiet.Tenant.ID] {
		t.Errorf("%d lanes were read, and these tenants are crowded: %v", len(backlog.Lanes), backlog.Crowded)
	}
	for name, batch := range want {
		if !slices.ContainsFunc(backlog.Lanes, func(lane store.Lane) bool { return lane.Batch == batch }) {
			t.Errorf("%s is hidden", name)
		}
	}
}
