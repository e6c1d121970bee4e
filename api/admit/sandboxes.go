package admit

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"

	"example.com/kiln/internal/budget"
	"example.com/kiln/jobs"
	"example.com/kiln/jobs/queue/notify"
	"example.com/kiln/store"
	"example.com/kiln/store/announce"
)

// Sandbox admits a held sandbox, which waits for a worker as a job does. idempotencyKey may be empty.
func (g *Gate) Sandbox(ctx context.Context, caller store.Caller, idempotencyKey string, spec jobs.Job) (Receipt, error) {
	return g.sandbox(ctx, caller, idempotencyKey, spec, jobs.Rules.ResolveSandbox)
}

// SandboxWithoutIdling is like Sandbox, for one that only its lifetime ends, however often that is extended.
func (g *Gate) SandboxWithoutIdling(ctx context.Context, caller store.Caller, idempotencyKey string, spec jobs.Job) (Receipt, error) {
	return g.sandbox(ctx, caller, idempotencyKey, spec, func(rules jobs.Rules, job jobs.Job) (jobs.Job, error) {
		const year = 365 * 24 * 3600
		job, err := rules.ResolveSandbox(job)
		job.IdleSeconds = year
		return job, err
	})
}

func (g *Gate) sandbox(ctx context.Context, caller store.Caller, idempotencyKey string, spec jobs.Job, resolve func(jobs.Rules, jobs.Job) (jobs.Job, error)) (Receipt, error) {
	hash, err := hashInSandbox("", spec)
	if err != nil {
		return Receipt{}, asProblem(err)
	}
	submission := store.Submission{Caller: caller, IdempotencyKey: idempotencyKey, RequestHash: hash, Count: 1, Kind: store.KindSandbox}
	receipt, err := g.enqueue(ctx, submission, func(p *preparer) error {
		inherited, err := p.inherit(ctx, jobs.Job{}.Over(spec))
		if err != nil {
			return err
		}
		resolved, err := resolve(p.rules, inherited)
		if err != nil {
			return err
		}
		return p.add(ctx, "", resolved, hash)
	})
	return receipt, asProblem(err)
}

// Step finds a held sandbox and admits a step for it. Its error may be store.ErrNotFound.
func (g *Gate) Step(ctx context.Context, caller store.Caller, idempotencyKey, sandboxID string, step jobs.Job) (Receipt, error) {
	sandbox, err := g.FindSandbox(ctx, caller, sandboxID)
	if err != nil {
		return Receipt{}, err
	}
	return sandbox.Step(ctx, idempotencyKey, step)
}

// HeldSandbox admits the steps of one held sandbox, and closes it. It lasts for one request.
// It keeps neither the sandbox's files nor its output, which may be large.
type HeldSandbox struct {
	gate   *Gate
	caller store.Caller
	id     string
	spec   jobs.Job
	// gone is the refusal of a step, if the sandbox had finished when it was found.
	gone error
}

// FindSandbox returns one of the caller's held sandboxes, or store.ErrNotFound. It releases the read budget of ctx.
func (g *Gate) FindSandbox(ctx context.Context, caller store.Caller, id string) (*HeldSandbox, error) {
	defer budget.Release(ctx)
	spec, err := g.Store.SandboxSpec(ctx, caller.Tenant.ID, id)
	if err != nil {
		return nil, err
	}
	spec.Files = nil
	unfinished, err := g.Store.UnfinishedJobID(ctx, caller.Tenant.ID, id)
	if err == nil {
		return &HeldSandbox{gate: g, caller: caller, id: unfinished, spec: spec}, nil
	}
	result, err := g.Store.Result(ctx, caller.Tenant.ID, id)
	if err != nil {
		return nil, err
	}
	return &HeldSandbox{gate: g, caller: caller, id: result.ID, spec: spec, gone: refuseIfFinished(result)}, nil
}

// Step admits a step, and notifies the sandbox's worker. A step does not pass the dispatcher.
func (s *HeldSandbox) Step(ctx context.Context, idempotencyKey string, step jobs.Job) (Receipt, error) {
	hash, err := hashInSandbox(s.id, step)
	if err != nil {
		return Receipt{}, asProblem(err)
	}
	submission := store.Submission{Caller: s.caller, IdempotencyKey: idempotencyKey, RequestHash: hash, Count: 1, Sandbox: s.id}
	receipt, err := s.gate.admit(ctx, submission, func(p *preparer) error {
		// This is checked here so that a repeated step still gets its result once the sandbox has finished.
		if s.gone != nil {
			return s.gone
		}
		resolved, err := p.rules.ResolveStep(s.spec, jobs.Job{}.Over(step))
		if err != nil {
			return err
		}
		// A step runs on what its sandbox has, so its image is not looked up.
		p.count++
		return p.prepare(ctx, "", resolved, hash, placement{}, plainSpec)
	})
	if err == nil && !receipt.Repeat {
		s.gate.Bus.Publish(notify.Stepped, s.id)
	}
	return receipt, asStepProblem(err)
}

// Spec returns the sandbox's resolved job, without its files.
func (s *HeldSandbox) Spec() jobs.Job { return s.spec }

// HasEnded says whether the sandbox had finished when it was found.
func (s *HeldSandbox) HasEnded() bool { return s.gone != nil }

// CheckOpen reads the sandbox again, and returns a 410 problem if it has finished.
func (s *HeldSandbox) CheckOpen(ctx context.Context) error {
	result, err := s.gate.Store.Result(ctx, s.caller.Tenant.ID, s.id)
	if err != nil {
		return err
	}
	return refuseIfFinished(result)
}

// SetLifetime makes the sandbox end after so many seconds from now, and returns when that is.
func (s *HeldSandbox) SetLifetime(ctx context.Context, seconds jobs.Amount) (expiresAt time.Time, err error) {
	most := jobs.Rules{Maximums: s.caller.Tenant.MaxLimits.Over(s.gate.Maximums)}.MaxSandboxSeconds()
	if !(seconds > 0 && seconds <= most) {
		return expiresAt, asProblem(&jobs.FieldError{Field: "seconds", Problem: fmt.Sprintf("must be above 0, and at most the maximum of %g", most)})
	}
	if s.gone != nil {
		return expiresAt, s.gone
	}
	expiresAt, err = s.gate.Store.SetSandboxLifetime(ctx, s.caller, s.id, seconds.Duration())
	if errors.Is(err, store.ErrNotFound) {
		return expiresAt, problem(http.StatusGone, "", fmt.Sprintf("sandbox %s has been closed, or its life is over", s.id))
	}
	if err == nil {
		s.gate.Bus.Publish(notify.SandboxChanged, s.id)
	}
	return expiresAt, err
}

// Close asks the sandbox to finish. It does not wait for that.
func (s *HeldSandbox) Close(ctx context.Context) error { return s.gate.CancelJob(ctx, s.caller, s.id) }

// FinishStrandedSteps finishes the steps whose sandbox has finished. The rescuer would do so
// within a second; a caller who closes a sandbox gets its steps' results without that delay.
func (g *Gate) FinishStrandedSteps(ctx context.Context) error {
	finished, err := g.Store.FinishStrandedSteps(ctx)
	announce.Finished(g.Bus, finished)
	return err
}

// hashInSandbox returns the request hash of a step, or with an empty sandboxID that of a sandbox.
// It differs from the hash of an equal plain job, and of an equal step in another sandbox.
func hashInSandbox(sandboxID string, job jobs.Job) ([]byte, error) {
	hash := sha256.New()
	if err := json.MarshalWrite(hash, []any{sandboxID, job}, json.Deterministic(true)); err != nil {
		return nil, unencodable(err)
	}
	return hash.Sum(nil), nil
}

func refuseIfFinished(sandbox jobs.Result) error {
	if sandbox.State != jobs.StateDone {
		return nil
	}
	return problem(http.StatusGone, "", fmt.Sprintf("sandbox %s has ended (%s): %s", sandbox.ID, sandbox.Status, sandbox.Message))
}

// asStepProblem is asProblem with the refusals that only a step can get.
func asStepProblem(err error) error {
	if errors.Is(err, store.ErrTooManySteps) {
		refusal := problem(http.StatusTooManyRequests, "", err.Error())
		refusal.RetryAfterSeconds = 1
		return refusal
	}
	return asProblem(err)
}
