package api_test

import (
	"errors"
	"testing"

	"example.com/kiln/client"
	"example.com/kiln/jobs"
	"example.com/kiln/store"
)

func TestCancellingFinishesAWaitingStepAndMarksARunningOne(t *testing.T) {
	s, ctx := newSite(t), t.Context()
	sandbox := must(s.client.OpenSandbox(ctx, jobs.Job{})).ID
	step := jobs.Job{Command: []string{"true"}}
	send := func(key string) string { return must(s.config.Gate.Step(ctx, s.Caller, key, sandbox, step)).ID }
	running, unwanted, last := send("running"), send("unwanted"), send("last")
	next := func() string { return must(s.Store.NextStep(ctx, "w", store.Lease{JobID: sandbox})).ID }
	next()
	var listed []string
	for job, err := range s.client.Jobs(ctx, client.JobFilter{State: jobs.StateRunning}) {
		listed = append(listed, must(job, err).ID)
	}
	if len(listed) != 1 || listed[0] != running {
		t.Errorf("%v are listed as running, want %s", listed, running)
	}

	stranger, _ := s.NewTenant(t, store.Tenant{Name: "stranger"})
	must(0, errors.Join(s.config.Gate.CancelJob(ctx, stranger, running), s.config.Gate.CancelJob(ctx, stranger, last)))
	marked := func() string { return must(s.Store.SandboxNotices(ctx, []string{sandbox}, 0))[0].CancelledStep }
	if id := marked(); id != "" {
		t.Errorf("a stranger has cancelled %s", id)
	}
	if result := must(s.client.Cancel(ctx, running)); result.State != jobs.StateRunning || marked() != running {
		t.Errorf("a running step came to %+v, and its worker is to stop %q", result, marked())
	}
	for range 2 {
		if result := must(s.client.Cancel(ctx, unwanted)); result.Status != jobs.StatusCancelled {
			t.Errorf("a waiting step came to %+v", result)
		}
	}
	if result, err := s.client.Exec(ctx, sandbox, step, client.WithIdempotencyKey("unwanted")); err != nil || result.Status != jobs.StatusCancelled {
		t.Errorf("the caller that waits for it gets %+v, %v", result, err)
	}
	must(0, s.Store.FinishStep(ctx, "w", store.Completion{Lease: store.Lease{JobID: running}}))
	if id := next(); id != last {
		t.Errorf("the next step is %s, want %s", id, last)
	}
}
