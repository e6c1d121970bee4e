package store_test

import (
	"slices"
	"testing"

	"example.com/kiln/store"
	"example.com/kiln/store/storetest"
)

func TestQueuedImagesAreTheTenantsOwn(t *testing.T) {
	env := storetest.New(t)
	other, _ := env.NewTenant(t, store.Tenant{Name: "other"})
	submit := func(caller store.Caller, images ...string) {
		sub := submission(caller, 1, true)
		plain := sub.Jobs
		sub.Jobs = func(yield func(store.NewJob, error) bool) {
			for job, err := range plain {
				job.Need.Images = images
				yield(job, err)
			}
		}
		admit(t, env.Store, sub)
	}
	submit(env.Caller, "a")
	submit(env.Caller, "a", "the-checkers")
	submit(env.Caller, "b")
	submit(other, "c")
	images := must(env.Store.QueuedImages(t.Context(), env.Caller.Tenant.ID, 10))
	slices.Sort(images)
	if !slices.Equal(images, []string{"a", "b"}) {
		t.Errorf("the images are %q", images)
	}
}
