package worker_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"example.com/kiln/jobs"
	"example.com/kiln/jobs/queue"
	"example.com/kiln/jobs/queue/tickets"
	"example.com/kiln/store"
	"example.com/kiln/store/local"
	"example.com/kiln/store/storetest"
	"example.com/kiln/worker"
	"example.com/kiln/worker/runner"
)

// claimAndVanish claims the one waiting job as a worker that is never heard from again.
func (r *rig) claimAndVanish() store.Claim {
	ctx := r.t.Context()
	_, round, err := r.Store.Window(ctx)
	check(err)
	lane := must(r.Store.Backlog(ctx)).Lanes[0]
	must(r.Store.Release(ctx, round, []store.Pick{{Lane: lane.ID, Route: "lost"}}))
	return must(r.Store.Claim(ctx, "lost", 0, []store.ClaimRequest{{JobID: lane.Head, Route: "lost"}}))[0]
}

func TestALostWorkersJobRunsAgainAndItsLateResultIsRefused(t *testing.T) {
	r, s := newRig(t), newGatedRunner()
	id := r.submit(named("x"))
	lost := r.claimAndVanish()
	r.startWorker(s.run, quickLease)
	receive(t, s.started)

	late := store.Completion{Lease: lost.Lease, Outcome: jobs.Outcome{Execution: jobs.Execution{Status: jobs.StatusTimeout}}}
	if ended := must(r.Store.Finish(t.Context(), "lost", []store.Completion{late})); len(ended) != 0 {
		t.Error("the lost worker wrote a result")
	}
	s.pass <- struct{}{}
	if result := r.result(id); result.Status != jobs.StatusOK || result.Attempts != 2 {
		t.Errorf("the job came to %+v", result)
	}
	if trail := r.trail(id); trail != "submitted claimed requeued claimed finished" {
		t.Errorf("the trail is %q", trail)
	}
}

func TestAnAttemptThatWasTakenBackIsNotLoggedAsFinished(t *testing.T) {
	r, s := newRig(t), newGatedRunner()
	var log strings.Builder
	_, stop := r.startWorker(s.run, func(c *worker.Config) { c.Log = slog.New(slog.NewTextHandler(&log, nil)) })
	id := r.submit(named("x"))
	receive(t, s.started)

	taken := store.Lease{JobID: id}
	check(storetest.Connect(t, r.OwnerURL).QueryRow(t.Context(), "select fence from queue").Scan(&taken.Fence))
	must(r.Store.Requeue(t.Context(), "rescuer", store.FailedAttempt{Lease: taken}))
	close(s.pass)
	r.result(id)
	stop()
	if strings.Count(log.String(), "job finished") != 1 || !strings.Contains(log.String(), "was taken back") {
		t.Errorf("the log is:\n%s", &log)
	}
}

func TestAResultThatPostgresRefusesIsNotLoggedAsFinished(t *testing.T) {
	r := newRig(t)
	var log strings.Builder
	_, stop := r.startWorker(func(context.Context, runner.Task) (runner.Run, error) {
		return runner.Run{Events: []jobs.AuditEvent{{Kind: "\x00"}}}, nil
	}, func(c *worker.Config) { c.Log = slog.New(slog.NewTextHandler(&log, nil)) })
	r.result(r.submit(named("x")))
	stop()
	if strings.Contains(log.String(), "job finished") || !strings.Contains(log.String(), "refused a result") {
		t.Errorf("the log is:\n%s", &log)
	}
}

func TestAJobThatKeepsKillingItsWorkerEndsAsInfraError(t *testing.T) {
	r := newRig(t)
	job := named("killer")
	job.ExpectedStdout = jobs.Text("1")
	id := r.submit(job)
	for range store.MaxAttempts - 1 {
		must(r.Store.Requeue(t.Context(), "w", store.FailedAttempt{Lease: r.claimAndVanish().Lease}))
	}
	r.claimAndVanish()
	r.startWorker(echo, quickLease)
	if result := r.result(id); result.Status != jobs.StatusInfraError || result.Verdict != "" || result.Attempts != store.MaxAttempts {
		t.Errorf("the job came to %+v", result)
	}
}

func TestASuspectJobRunsAlone(t *testing.T) {
	r, s := newRig(t), newGatedRunner()
	suspect := r.submit(named("suspect"))
	for range 2 {
		must(r.Store.Requeue(t.Context(), "w", store.FailedAttempt{Lease: r.claimAndVanish().Lease}))
	}
	r.startWorker(s.run, slots(4), quickLease)
	receive(t, s.started)
	other := r.submit(named("other"))
	eventually(t, "the other job had been released for a while", func() bool {
		window, _, err := r.Store.Window(t.Context())
		return err == nil && len(window) == 2 && min(window[0].Age, window[1].Age) > shortLease/4
	})
	if state := r.now(other).State; state != jobs.StateQueued {
		t.Errorf("beside the suspect, another job is %s", state)
	}
	close(s.pass)
	r.result(suspect)
	r.result(other)
}

func TestRedisMayLoseEverything(t *testing.T) {
	for name, fault := range map[string]func(*rig){
		"flushed": func(r *rig) {
			client := must(queue.Dial(r.Redis.URL()))
			defer client.Close()
			check(client.FlushAll(r.t.Context()).Err())
		},
		"restarted": func(r *rig) {
			r.Redis.Crash()
			r.submit(named("while it is down"))
			check(r.Redis.Start(r.t.Context()))
		},
	} {
		t.Run(name, func(t *testing.T) {
			r, s := newRig(t), newGatedRunner()
			batch := r.submitBatch(r.Caller, named("x"), 20)
			r.startWorker(s.run, quickLease)
			receive(t, s.started)
			route := must(r.Store.Workers(t.Context()))[0].Route()
			eventually(t, "a ticket was in Redis", func() bool { return must(tickets.Queue{Redis: r.Conn}.Pending(t.Context(), route)) > 0 })
			fault(r)
			close(s.pass)
			if status := r.batch(r.Caller, batch); status.Statuses[jobs.StatusOK] != 20 {
				t.Errorf("the batch came to %+v", status)
			}
		})
	}
}

// newStackRig is a rig whose Postgres is its own, so that it may be stopped.
func newStackRig(t testing.TB) (*rig, *local.Stack) {
	storetest.Require(t)
	ctx := t.Context()
	stack := must(local.Start(ctx, t.TempDir()))
	t.Cleanup(func() { check(stack.Close()) })
	check(store.Migrate(ctx, stack.Postgres.OwnerURL(), store.MigrateOptions{Role: local.Role}))
	env := &storetest.Env{Store: must(store.Open(ctx, stack.Postgres.URL())), Redis: stack.Redis}
	t.Cleanup(env.Store.Close)
	env.Conn, env.Bus = env.OpenQueue(t)
	env.Caller.Tenant = must(env.Store.Tenant(ctx, store.DefaultTenant))
	return rigOn(t, env), stack
}

func TestResultsAreHeldThroughAPostgresOutage(t *testing.T) {
	r, stack := newStackRig(t)
	s := newGatedRunner()
	const lease = 2 * shortLease
	r.startWorker(s.run, slots(2), func(c *worker.Config) { c.Lease = lease })
	ids := []string{r.submit(named("x")), r.submit(named("x"))}
	receive(t, s.started)
	receive(t, s.started)

	// One job ends during the outage and one after it. Both leases run out meanwhile.
	stack.Postgres.Crash()
	s.pass <- struct{}{}
	outage, cancel := context.WithTimeout(t.Context(), lease)
	defer cancel()
	<-outage.Done()
	check(stack.Postgres.Start(t.Context()))
	back := time.Now()
	eventually(t, "the worker was heard again, and the leader had looked for lost jobs", func() bool {
		fleet, err := r.Store.Workers(t.Context())
		return err == nil && len(fleet.Active()) == 1 && time.Since(back) > lease/2
	})
	s.pass <- struct{}{}
	for _, id := range ids {
		if result, trail := r.result(id), r.trail(id); result.Status != jobs.StatusOK || strings.Contains(trail, "requeued") {
			t.Errorf("the job came to %s by %q", result.Status, trail)
		}
	}
}

func TestTheLeaderAppliesRetention(t *testing.T) {
	r := newRig(t)
	id := r.submit(named("x"))
	check(r.gate.CancelJob(t.Context(), r.Caller, id))
	r.startWorker(echo, quickLease, func(c *worker.Config) { c.Retention.Results = time.Microsecond })
	eventually(t, "the result was deleted", func() bool {
		_, err := r.Store.Result(t.Context(), r.Caller.Tenant.ID, id)
		return errors.Is(err, store.ErrNotFound)
	})
}
