package store_test

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"example.com/kiln/jobs"
	"example.com/kiln/store"
	"example.com/kiln/store/storetest"
)

// modelJob is what the rules say of a job, kept beside the real one.
type modelJob struct {
	id                  string
	released, cancelled bool
	leased              *store.Lease
	failures            int
	status              jobs.Status
}

func (j *modelJob) state() jobs.State {
	switch {
	case j.status != "":
		return jobs.StateDone
	case j.leased != nil:
		return jobs.StateRunning
	}
	return jobs.StateQueued
}

var wholeTrail = regexp.MustCompile(`^submitted( claimed requeued)*( claimed)?( cancel_requested)? finished$`)

// TestStateMachine makes every move in any order, under leases both valid and stale.
func TestStateMachine(t *testing.T) {
	env, ctx := storetest.New(t), t.Context()
	db, tenant := env.Store, env.Caller.Tenant.ID
	rapid.Check(t, func(rt *rapid.T) {
		batch := admit(t, db, submission(env.Caller, 2, true))
		var model []*modelJob
		for _, result := range must(db.ResultsInOrder(ctx, tenant, batch, 0, 2)) {
			model = append(model, &modelJob{id: result.ID})
		}
		var leases []store.Lease
		anyJob := func(rt *rapid.T) *modelJob { return model[rapid.IntRange(0, 1).Draw(rt, "job")] }
		// anyLease returns a lease, with its job if the lease is still valid.
		anyLease := func(rt *rapid.T) (store.Lease, *modelJob) {
			if len(leases) == 0 {
				rt.Skip("nothing was claimed yet")
			}
			jobLease := leases[len(leases)-1-rapid.IntRange(0, len(leases)-1).Draw(rt, "age")]
			for _, job := range model {
				if job.state() == jobs.StateRunning && *job.leased == jobLease {
					return jobLease, job
				}
			}
			return jobLease, nil
		}
		// releaseHeads releases the first job of each lane. Those that must run alone have a lane of their own.
		releaseHeads := func(*rapid.T) {
			var got, want []string
			for _, request := range release(t, db, 1) {
				got = append(got, request.JobID)
			}
			served := map[bool]bool{}
			for _, job := range model {
				if alone := job.failures >= 2; job.status == "" && !job.released && !served[alone] {
					job.released = true
					served[alone] = true
					want = append(want, job.id)
				}
			}
			slices.Sort(got)
			if !slices.Equal(got, want) {
				rt.Fatalf("released %v, want %v", got, want)
			}
		}
		claim := func(job *modelJob) {
			claims := must(db.Claim(ctx, store.NewID(), lease, []store.ClaimRequest{{JobID: job.id, Route: route}}))
			if want := job.released && job.state() == jobs.StateQueued; want != (len(claims) == 1) {
				rt.Fatalf("%+v: %d claims", job, len(claims))
			} else if want {
				job.leased = &claims[0].Lease
				leases = append(leases, claims[0].Lease)
			}
		}
		requeue := func(jobLease store.Lease, job *modelJob, free bool) {
			must(db.Requeue(ctx, "w", store.FailedAttempt{Lease: jobLease, Free: free}))
			switch {
			case job == nil:
			case job.cancelled:
				job.status = jobs.StatusCancelled
			case !free && job.failures+1 == store.MaxAttempts:
				job.status = jobs.StatusInfraError
			case !free:
				job.failures++
				fallthrough
			default:
				job.leased, job.released = nil, false
			}
		}
		// Whatever is left is ended, so that the next run starts with empty lanes.
		finishAll := func() {
			check(db.CancelBatch(ctx, env.Caller, batch, func(store.Cancellation) {}))
			for _, jobLease := range leases {
				must(db.Requeue(ctx, "w", store.FailedAttempt{Lease: jobLease}))
			}
		}
		defer finishAll()

		rt.Repeat(map[string]func(*rapid.T){
			"release": releaseHeads,
			"claim":   func(rt *rapid.T) { claim(anyJob(rt)) },
			"recall": func(rt *rapid.T) {
				job := anyJob(rt)
				check(db.Recall(ctx, []string{job.id}))
				job.released = job.leased != nil
			},
			"requeue": func(rt *rapid.T) {
				jobLease, job := anyLease(rt)
				requeue(jobLease, job, rapid.Bool().Draw(rt, "free"))
			},
			"crash": func(rt *rapid.T) {
				releaseHeads(rt)
				claim(model[0])
				if model[0].state() == jobs.StateRunning {
					requeue(*model[0].leased, model[0], false)
				}
			},
			"finish": func(rt *rapid.T) {
				jobLease, job := anyLease(rt)
				if ended := must(db.Finish(ctx, "w", []store.Completion{passed(jobLease)})); (job != nil) != (len(ended) == 1) {
					rt.Fatalf("%v wrote %d results", jobLease, len(ended))
				} else if job != nil {
					job.status = jobs.StatusOK
				}
			},
			"cancel": func(rt *rapid.T) {
				job := model[1]
				must(db.CancelJob(ctx, env.Caller, job.id))
				job.cancelled = true
				if job.state() == jobs.StateQueued {
					job.status = jobs.StatusCancelled
				}
			},
			"": func(rt *rapid.T) {
				for i, result := range must(db.ResultsInOrder(ctx, tenant, batch, 0, 2)) {
					job, attempts := model[i], model[i].failures
					if job.leased != nil {
						attempts++
					}
					if result.State != job.state() || result.Status != job.status || result.Attempts != attempts {
						rt.Fatalf("the store has %+v, the model %+v", result, job)
					}
				}
			},
		})

		finishAll()
		if status := must(db.Batch(ctx, tenant, batch)); status.Done != 2 || status.State != jobs.StateDone {
			rt.Fatalf("the batch is %+v", status)
		}
		for _, job := range model {
			if trail := strings.Trim(fmt.Sprint(kinds(must(db.Audit(ctx, tenant, job.id)))), "[]"); !wholeTrail.MatchString(trail) {
				rt.Fatalf("the trail is %q", trail)
			}
		}
	})
}

func TestAClaimCanBeRepeatedOnlyByItsWorker(t *testing.T) {
	env, ctx := storetest.New(t), t.Context()
	db := env.Store
	id := admit(t, db, submission(env.Caller, 1, false))
	requests := release(t, db, 1)
	if claims := must(db.Claim(ctx, "w", lease, []store.ClaimRequest{{JobID: id, Route: "another"}})); len(claims) != 0 {
		t.Error("it was claimed from another route")
	}
	won, again := must(db.Claim(ctx, "w", lease, requests)), must(db.Claim(ctx, "w", lease, requests))
	if len(again) != 1 || again[0].Lease != won[0].Lease || len(must(db.Audit(ctx, env.Caller.Tenant.ID, id))) != 2 {
		t.Errorf("the repeat gave %+v", again)
	}
	if claims := must(db.Claim(ctx, "rival", lease, requests)); len(claims) != 0 {
		t.Error("two workers have claimed it")
	}
}

func TestHeartbeatsRenewOnlyValidLeases(t *testing.T) {
	env, ctx := storetest.New(t), t.Context()
	db := env.Store
	admit(t, db, submission(env.Caller, 3, true))
	claims := must(db.Claim(ctx, "w", -time.Second, release(t, db, 3)))
	if expired := must(db.ExpiredLeases(ctx, 24*time.Hour)); len(expired) != 0 {
		t.Errorf("%d leases count as expired though Postgres has only just started", len(expired))
	}
	must(db.CancelJob(ctx, env.Caller, claims[1].JobID))
	stale := store.Lease{JobID: claims[2].JobID, Fence: claims[2].Fence - 1}
	good := must(db.Heartbeat(ctx, "w", store.Profile{}, lease, []store.Lease{claims[0].Lease, claims[1].Lease, stale}))
	if _, renewed := good[stale]; renewed || good[claims[0].Lease] || !good[claims[1].Lease] {
		t.Errorf("the heartbeat gave %v", good)
	}
	if expired := must(db.ExpiredLeases(ctx, 0)); !slices.Equal(expired, []store.ExpiredLease{{Lease: claims[2].Lease}}) {
		t.Errorf("expired: %v", expired)
	}
}

func TestTwoDispatchersCannotFillOneGap(t *testing.T) {
	env, ctx := storetest.New(t), t.Context()
	db := env.Store
	admit(t, db, submission(env.Caller, 4, true))
	picks := []store.Pick{{Lane: must(db.Backlog(ctx)).Lanes[0].ID, Route: route}}
	_, round, err := db.Window(ctx)
	check(err)
	must(db.Release(ctx, round, picks))
	_, rivalErr := db.Release(ctx, round, picks)
	if window, _, err := db.Window(ctx); !errors.Is(rivalErr, store.ErrStaleRound) || len(window) != 1 {
		t.Errorf("the second got %v, and left %d released (%v)", rivalErr, len(window), err)
	}
}
