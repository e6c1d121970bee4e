package store_test

import (
	"testing"
	"time"

	"example.com/kiln/jobs"
	"example.com/kiln/store"
	"example.com/kiln/store/storetest"
)

func TestMain(m *testing.M) { storetest.Main(m) }

const (
	route = "route"
	lease = time.Minute
)

var smallNeed = store.Need{Isolation: jobs.IsolationGVisor, Images: []string{"base"}, Resources: store.Resources{CPUs: 1, MemoryBytes: 1 << 20}}

// must fails the test, by a panic that shows where, if a call did.
func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func submission(caller store.Caller, count int, batch bool) store.Submission {
	job := store.NewJob{Name: "a\x00b", Metadata: []byte(`{"nul":"\u0000"}`), Spec: []byte(`{"code":"x"}`), Need: smallNeed, Audit: []byte("{}")}
	return store.Submission{Caller: caller, Batch: batch, Count: count, RequestHash: []byte("hash"), Jobs: func(yield func(store.NewJob, error) bool) {
		for i := 0; i < count && yield(job, nil); i++ {
		}
	}}
}

func admit(t *testing.T, db *store.Store, sub store.Submission) string {
	id, _, err := db.Admit(t.Context(), sub)
	check(err)
	return id
}

// release releases up to count jobs of every lane.
func release(t *testing.T, db *store.Store, count int) (requests []store.ClaimRequest) {
	var picks []store.Pick
	for _, lane := range must(db.Backlog(t.Context())).Lanes {
		for range count {
			picks = append(picks, store.Pick{Lane: lane.ID, Route: route})
		}
	}
	_, round, err := db.Window(t.Context())
	check(err)
	for _, job := range must(db.Release(t.Context(), round, picks)) {
		if job.JobID != "" {
			requests = append(requests, store.ClaimRequest{JobID: job.JobID, Route: route})
		}
	}
	return requests
}

func start(t *testing.T, db *store.Store, count int) []store.Claim {
	return must(db.Claim(t.Context(), "w", lease, release(t, db, count)))
}

func passed(jobLease store.Lease) store.Completion {
	return store.Completion{Lease: jobLease, Outcome: jobs.Outcome{Execution: jobs.Execution{
		Status: jobs.StatusOK, Verdict: jobs.VerdictPassed, Usage: jobs.Usage{WallMS: 3, CPUMS: 2},
	}}}
}

func finish(t *testing.T, db *store.Store, claims ...store.Claim) []store.FinishedJob {
	var completions []store.Completion
	for _, claim := range claims {
		completions = append(completions, passed(claim.Lease))
	}
	return must(db.Finish(t.Context(), "w", completions))
}

func kinds(events []jobs.AuditEvent) (all []jobs.AuditKind) {
	for _, event := range events {
		all = append(all, event.Kind)
	}
	return all
}
