package worker_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"example.com/kiln/jobs"
	"example.com/kiln/store"
	"example.com/kiln/worker"
	"example.com/kiln/worker/runner"
)

func TestEveryJobGetsOneResultAcrossWorkers(t *testing.T) {
	r := newRig(t)
	var runs atomic.Int64
	for range 3 {
		r.startWorker(func(ctx context.Context, task runner.Task) (runner.Run, error) {
			runs.Add(1)
			return echo(ctx, task)
		}, slots(4))
	}
	const total = 500
	batch, seen := r.submitBatch(r.Caller, named("x"), total), map[string]bool{}
	var last jobs.Result
	for page, err := range r.watch.InOrder(t.Context(), r.Caller.Tenant.ID, batch, 0) {
		check(err)
		for _, result := range page {
			if result.Stdout != "x" || result.ID <= last.ID {
				t.Fatalf("after %s came %+v", last.ID, result)
			}
			seen[result.ID], last = true, result
		}
	}
	followed := 0
	for page, err := range r.watch.AsFinished(t.Context(), r.Caller.Tenant.ID, batch, 100) {
		check(err)
		followed += len(page)
	}
	if len(seen) != total || runs.Load() != total || followed != total-100 {
		t.Errorf("%d results of %d runs, %d followed", len(seen), runs.Load(), followed)
	}
	if trail := r.trail(last.ID); !strings.HasPrefix(trail, "submitted claimed") || !strings.HasSuffix(trail, "claimed finished") {
		t.Errorf("the trail is %q", trail)
	}
}

func TestNotificationsAloneCarryAJob(t *testing.T) {
	r := newRig(t)
	// With this lease no tick comes while the test lasts.
	r.startWorker(echo, func(c *worker.Config) { c.Lease = 24 * time.Hour })
	for range 5 {
		r.result(r.submit(named("x")))
	}
}

func TestLargeInputsReachTheRunnerAsBlobs(t *testing.T) {
	r := newRig(t)
	r.startWorker(func(ctx context.Context, task runner.Task) (run runner.Run, _ error) {
		data, err := task.Blob(ctx, task.Job.Stdin.Blob)
		run.Outcome.Status, run.Outcome.Stdout = jobs.StatusOK, string(data)
		return run, err
	})
	job := named("x")
	job.Stdin = jobs.Text(strings.Repeat("0123456789\x00", 300_000))
	for range 2 {
		if result := r.result(r.submit(job)); result.Stdout != string(job.Stdin.Data) {
			t.Fatalf("got %d bytes back: %s", len(result.Stdout), result.Message)
		}
	}
}

func TestCancelStopsQueuedAndRunningJobs(t *testing.T) {
	r, s := newRig(t), newGatedRunner()
	r.startWorker(s.run)
	running := r.submit(named("running"))
	receive(t, s.started)
	batch := r.submitBatch(r.Caller, named("queued"), 600)

	check(r.gate.CancelBatch(t.Context(), r.Caller, batch))
	if status := must(r.Store.Batch(t.Context(), r.Caller.Tenant.ID, batch)); status.Statuses[jobs.StatusCancelled] != 600 || status.State != jobs.StateDone {
		t.Errorf("the batch is %+v", status)
	}
	check(r.gate.CancelJob(t.Context(), r.Caller, running))
	if result := r.result(running); result.Status != jobs.StatusCancelled || result.Stdout != "running" || result.Verdict != "" {
		t.Errorf("the running job came to %+v", result)
	}
	if trail := r.trail(running); trail != "submitted claimed cancel_requested finished" {
		t.Errorf("the trail is %q", trail)
	}
	r.submit(named("next"))
	if name := receive(t, s.started); name != "next" {
		t.Errorf("a %s job ran after it was cancelled", name)
	}
}

func TestDrainCostsNoAttempt(t *testing.T) {
	r, s := newRig(t), newGatedRunner()
	_, stop := r.startWorker(s.run)
	id := r.submit(named("x"))
	receive(t, s.started)
	stop()
	// This also replaces the store's cached copy of the fleet, which may be a second old.
	if fleet := must(r.Store.Workers(t.Context())); len(fleet) != 0 {
		t.Fatalf("after the drain, the fleet is %+v", fleet)
	}
	if job := r.now(id); job.State != jobs.StateQueued || job.Attempts != 0 || !strings.Contains(job.Waiting, "no worker") {
		t.Fatalf("after the drain, the job is %+v", job.Progress)
	}

	_, stop = r.startWorker(s.run, func(c *worker.Config) { c.Drain = testTimeout })
	receive(t, s.started)
	go stop()
	eventually(t, "the worker drained", func() bool { return len(must(r.Store.Workers(t.Context())).Active()) == 0 })
	s.pass <- struct{}{}
	if result := r.result(id); result.Status != jobs.StatusOK || result.Attempts != 1 {
		t.Errorf("the job came to %+v", result)
	}
}

func TestOurOwnFailuresAreRetriedAFewTimes(t *testing.T) {
	r := newRig(t)
	var flaky atomic.Int64
	r.startWorker(func(ctx context.Context, task runner.Task) (runner.Run, error) {
		switch {
		case task.Job.Name == "hopeless":
			return runner.Run{}, errors.New("no \xff sandbox")
		case task.Job.Name == "unstorable":
			return runner.Run{Events: []jobs.AuditEvent{{Kind: "\x00"}}}, nil
		case flaky.Add(1) == 1:
			panic("once")
		}
		return echo(ctx, task)
	}, slots(3))
	ids := []string{r.submit(named("flaky")), r.submit(named("hopeless")), r.submit(named("unstorable"))}
	if result := r.result(ids[0]); result.Status != jobs.StatusOK || result.Attempts != 2 {
		t.Errorf("the flaky job came to %+v", result)
	}
	if result := r.result(ids[1]); result.Status != jobs.StatusInfraError || result.Attempts != store.MaxAttempts || !strings.Contains(result.Message, "sandbox") {
		t.Errorf("the hopeless job came to %+v", result)
	}
	if result := r.result(ids[2]); result.Status != jobs.StatusInfraError {
		t.Errorf("the unstorable job came to %+v", result)
	}
}
