package api_test

import (
	"bufio"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"example.com/kiln/cmd/kiln/kilntest"
	"example.com/kiln/internal/costtest"
	"example.com/kiln/jobs"
	"example.com/kiln/store"
	"example.com/kiln/store/storetest"
)

func TestCallersWhoWaitCostNoQueries(t *testing.T) {
	costtest.Require(t)
	const each, window = 20, 2 * time.Second
	s, ctx := newLoneSite(t), t.Context()
	batch, sandbox := s.ok("POST /v1/batches", batchOf(1)).id(), s.ok("POST /v1/sandboxes", "").id()
	job := s.jobsOf(batch)[0]
	routes := map[string]string{
		"POST /v1/sandboxes?wait=1h": "", "POST /v1/sandboxes/" + sandbox + "/exec": trivial,
		"GET /v1/jobs/" + job + "?wait=1h": "", "GET /v1/jobs/" + job + "/events": "", "GET /v1/batches/" + batch + "?wait=1h": "",
		"GET /v1/batches/" + batch + "/results?follow=true": "", "GET /v1/batches/" + batch + "/results?order=finished": "",
	}
	var callers sync.WaitGroup
	costtest.Within(t, 64*costtest.MiB, func() {
		for route, body := range routes {
			for range each {
				callers.Go(func() { s.call(s.Token, route, body) })
			}
		}
		// One query a second for each caller would be 280 in the window. A slow host only makes the count smaller, so it is taken once all have come.
		kilntest.Eventually(t, "all have come, and cost next to nothing", func() bool {
			submitted, _, err := s.Store.Results(ctx, s.Caller.Tenant.ID, store.JobFilter{}, store.Page{})
			before := s.Store.Calls()
			time.Sleep(window)
			calls := s.Store.Calls() - before
			t.Logf("%d calls in %s for %d callers", calls, window, each*len(routes))
			return len(must(submitted, err)) == 2+2*each && calls < each
		})
	})

	// These cancellations send no notification.
	all, _, err := s.Store.Results(ctx, s.Caller.Tenant.ID, store.JobFilter{}, store.Page{})
	for _, result := range must(all, err) {
		must(s.Store.CancelJob(ctx, s.Caller, result.ID))
	}
	callers.Wait()
}

func TestTenTimesTheCallersWhoWaitForSandboxesCostNoMoreQueries(t *testing.T) {
	costtest.Require(t)
	const window = 2 * time.Second
	s, ctx := newLoneSite(t), t.Context()
	queued := func() []jobs.Result {
		found, _, err := s.Store.Results(ctx, s.Caller.Tenant.ID, store.JobFilter{State: jobs.StateQueued}, store.Page{Limit: 1000})
		return must(found, err)
	}
	costtest.Linear(t, 20, 16*costtest.MiB, func(count int) func() {
		return func() {
			var callers sync.WaitGroup
			for range count {
				callers.Go(func() { s.call(s.Token, "POST /v1/sandboxes?wait=1h", "") })
			}
			kilntest.Eventually(t, "all have come", func() bool { return len(queued()) == count })
			kilntest.Eventually(t, "they cost next to nothing", func() bool {
				before := s.Store.Calls()
				time.Sleep(window)
				return s.Store.Calls()-before < 10
			})
			for _, sandbox := range queued() {
				must(s.Store.CancelJob(ctx, s.Caller, sandbox.ID))
			}
			callers.Wait()
		}
	})
}

func TestAClaimWithoutANotificationEndsTheWaitForASandbox(t *testing.T) {
	s := newSite(t)
	opened := make(chan answer)
	go func() { opened <- s.call(s.Token, "POST /v1/sandboxes?wait=1h", "") }()
	kilntest.Eventually(t, "the sandbox is claimed", func() bool { return len(s.claim(1)) == 1 })
	if got := <-opened; got.field("state") != "running" {
		t.Errorf("the answer is %s", got.body)
	}
}

func TestAFollowerLearnsOfAClaimWithoutANotification(t *testing.T) {
	s := newSite(t)
	body := s.open("/v1/jobs/" + s.ok("POST /v1/jobs", trivial).id() + "/events")
	defer body.Close()
	s.claim(1)
	lines := bufio.NewScanner(body)
	for lines.Scan() {
		if strings.Contains(lines.Text(), `"state":"running"`) {
			return
		}
	}
	t.Errorf("the events ended: %v", lines.Err())
}

func TestConcurrentStepsDoNotPassTheCap(t *testing.T) {
	costtest.Require(t)
	s, ctx := newLoneSite(t), t.Context()
	step := jobs.Job{Command: []string{"true"}}
	costtest.Linear(t, 100, 16*costtest.MiB, func(callers int) func() {
		sandbox := s.ok("POST /v1/sandboxes", "").id()
		return func() {
			var admitted atomic.Int64
			var all sync.WaitGroup
			for i := range callers {
				all.Go(func() {
					_, err := s.config.Gate.Step(ctx, s.Caller, sandbox+strconv.Itoa(i), sandbox, step)
					if err == nil {
						admitted.Add(1)
					} else if problem, ok := errors.AsType[*jobs.Problem](err); !ok || problem.Status != http.StatusTooManyRequests {
						t.Error(err)
					}
				})
			}
			all.Wait()
			if admitted.Load() != store.MaxWaitingSteps {
				t.Errorf("%d of %d steps were admitted", admitted.Load(), callers)
			}
		}
	})
	var stored, keys int
	err := storetest.Connect(t, s.OwnerURL).QueryRow(ctx, "select (select count(*) from jobs), (select count(*) from idempotency_keys)").Scan(&stored, &keys)
	if err != nil || stored != 2+2*store.MaxWaitingSteps || keys != 2*store.MaxWaitingSteps {
		t.Errorf("%d jobs and %d keys are stored: %v", stored, keys, err)
	}
}
