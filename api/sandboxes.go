package api

import (
	"context"
	"net/http"
	"time"

	"example.com/kiln/jobs"
	"example.com/kiln/store"
)

// closeWait is how long closing waits for the sandbox's result. It outlasts the lease of a worker that has died.
const closeWait = 20 * time.Second

func (s *Server) addSandboxRoutes() {
	job := &media{"application/json", schemaOf[jobs.Job]}
	handle(s, route{
		id: "open-sandbox", method: http.MethodPost, path: "/v1/sandboxes", scope: store.ScopeSubmit,
		summary: "Hold a sandbox for several steps: a job without a program", takes: job, bodyOptional: true, refusals: submissionRefusals,
	}, s.openSandbox)
	handle(s, route{
		id: "exec-step", method: http.MethodPost, path: "/v1/sandboxes/{id}/exec", scope: store.ScopeSubmit,
		summary: "Run a job in a held sandbox", takes: job, refusals: append([]int{http.StatusGone}, submissionRefusals...),
	}, s.execStep)
	handle(s, route{
		id: "close-sandbox", method: http.MethodDelete, path: "/v1/sandboxes/{id}", scope: store.ScopeSubmit, summary: "Close a held sandbox",
	}, s.closeSandbox)
	handle(s, route{
		id: "set-sandbox-lifetime", method: http.MethodPost, path: "/v1/sandboxes/{id}/lifetime", scope: store.ScopeSubmit,
		summary: "Lengthen or shorten a held sandbox's life", refusals: []int{http.StatusGone},
	}, s.setSandboxLifetime)
	s.addSandboxListRoutes()
}

type openInput struct {
	IdempotencyParam
	Wait wait `query:"wait" doc:"Hold the answer until a worker has the sandbox, at most this long. Steps may be sent before that."`
}

func (s *Server) openSandbox(ctx context.Context, r *request, in *openInput) (*answer[jobs.Result], error) {
	job, release := jobs.Job{}, func() {}
	if r.ContentLength != 0 {
		var err error
		if job, release, err = readJob(ctx, r); err != nil {
			return nil, err
		}
	}
	receipt, err := s.gate.Sandbox(ctx, r.caller, in.IdempotencyKey, job)
	release()
	if err != nil {
		return nil, err
	}
	unread := admitted(receipt, job)
	waiting, cancel := s.whileServing(ctx)
	defer cancel()
	result, err := s.watcher.Opened(waiting, r.tenant(), receipt.ID, in.Wait.Duration)
	if err != nil && !receipt.Repeat {
		return reply(unread, nil)
	}
	return reply(result, err)
}

type execInput struct {
	IDParam
	IdempotencyParam
	Wait wait `query:"wait" doc:"Hold the answer at most this long. Without it, the answer comes when the step is done."`
}

func (s *Server) execStep(ctx context.Context, r *request, in *execInput) (*answer[jobs.Result], error) {
	// The sandbox is read first, so that no request waits for the read budget with its body in memory.
	sandbox, err := s.gate.FindSandbox(ctx, r.caller, in.ID)
	if err != nil {
		return nil, err
	}
	step, release, err := readJob(ctx, r)
	if err != nil {
		return nil, err
	}
	receipt, err := sandbox.Step(ctx, in.IdempotencyKey, step)
	release()
	if err != nil {
		return nil, err
	}
	unread := admitted(receipt, step)
	if !r.URL.Query().Has("wait") {
		in.Wait.Duration = maxWait
	}
	result, err := s.awaitJob(ctx, r, receipt.ID, in.Wait)
	switch {
	case err != nil && !receipt.Repeat:
		return reply(unread, nil)
	case err == nil && result.State == jobs.StateDone && result.Attempts == 0:
		// The step never began. If that is because its sandbox finished, it gets the 410 that a later step would.
		if err := sandbox.CheckOpen(ctx); err != nil {
			return nil, err
		}
	}
	return reply(result, err)
}

type lifetimeInput struct {
	IDParam
	Seconds float64 `query:"seconds" required:"true" exclusiveMinimum:"0" doc:"The sandbox ends this long from now. The maximum is that of its limits.total_seconds."`
}

type sandboxExpiry struct {
	ExpiresAt time.Time `json:"expires_at"`
}

func (s *Server) setSandboxLifetime(ctx context.Context, r *request, in *lifetimeInput) (*answer[sandboxExpiry], error) {
	sandbox, err := s.gate.FindSandbox(ctx, r.caller, in.ID)
	if err != nil {
		return nil, err
	}
	expiresAt, err := sandbox.SetLifetime(ctx, jobs.Amount(in.Seconds))
	return reply(sandboxExpiry{ExpiresAt: expiresAt}, err)
}

func (s *Server) closeSandbox(ctx context.Context, r *request, in *IDParam) (*answer[jobs.Result], error) {
	sandbox, err := s.gate.FindSandbox(ctx, r.caller, in.ID)
	if err != nil {
		return nil, err
	}
	if err := sandbox.Close(ctx); err != nil {
		return nil, err
	}
	result, err := s.awaitJob(ctx, r, in.ID, wait{closeWait})
	if err == nil {
		err = s.gate.FinishStrandedSteps(ctx)
	}
	return reply(r.visibleJob(result), err)
}
