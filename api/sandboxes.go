package api

import (
	"context"
	"net/http"
	"time"

	"example.com/kiln/api/admit"
	"example.com/kiln/jobs"
	"example.com/kiln/store"
)

// closeWait outlasts the lease of a worker that has died.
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
	held, err := s.gate.HeldSandbox(ctx, r.caller, in.ID)
	if err != nil {
		return nil, err
	}
	step, release, err := readJob(ctx, r)
	if err != nil {
		return nil, err
	}
	receipt, err := s.gate.StepIn(ctx, r.caller, in.IdempotencyKey, held, step)
	release()
	if err != nil {
		return nil, err
	}
	unread := admitted(receipt, step)
	if !r.URL.Query().Has("wait") {
		in.Wait.Duration = maxWait
	}
	result, err := s.awaitIn(ctx, r, receipt.ID, in.Wait.Duration)
	switch {
	case err != nil && !receipt.Repeat:
		return reply(unread, nil)
	case err == nil && result.State == jobs.StateDone && result.Attempts == 0:
		// It never began. Unless it was cancelled alone, the answer is the one that a moment later would have given.
		sandbox, err := s.store.Result(ctx, r.tenant(), in.ID)
		if err != nil {
			return nil, err
		}
		if sandbox.State == jobs.StateDone {
			return nil, admit.Gone(sandbox)
		}
	}
	return reply(result, err)
}

func (s *Server) closeSandbox(ctx context.Context, r *request, in *IDParam) (*answer[jobs.Result], error) {
	if _, err := s.gate.HeldSandbox(ctx, r.caller, in.ID); err != nil {
		return nil, err
	}
	if err := s.gate.CancelJob(ctx, r.caller, in.ID); err != nil {
		return nil, err
	}
	result, err := s.awaitIn(ctx, r, in.ID, closeWait)
	if err == nil {
		err = s.gate.FinishStrandedSteps(ctx)
	}
	return reply(r.visibleJob(result), err)
}

// awaitIn waits for a held sandbox or one of its steps.
func (s *Server) awaitIn(ctx context.Context, r *request, id string, limit time.Duration) (jobs.Result, error) {
	waiting, cancel := s.whileServing(ctx)
	defer cancel()
	return s.watcher.Job(waiting, r.tenant(), id, limit)
}
