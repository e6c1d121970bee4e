package admit

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"

	"github.com/go-json-experiment/json"

	"example.com/kiln/internal/budget"
	"example.com/kiln/jobs"
	"example.com/kiln/store"
	"example.com/kiln/store/announce"
)

// Sandbox is Job for a held sandbox.
func (g *Gate) Sandbox(ctx context.Context, caller store.Caller, idempotencyKey string, job jobs.Job) (Receipt, error) {
	submission, err := heldSubmission(caller, idempotencyKey, "", job)
	if err != nil {
		return Receipt{}, asProblem(err)
	}
	submission.Kind = store.KindSandbox
	receipt, err := g.admit(ctx, submission, func(p *preparer) error {
		p.resolve = p.rules.ResolveSandbox
		return p.add(ctx, "", jobs.Job{}.Over(job), submission.RequestHash)
	})
	return receipt, asProblem(err)
}

// Step is Job for a step of a held sandbox. Its error may be store.ErrNotFound.
func (g *Gate) Step(ctx context.Context, caller store.Caller, idempotencyKey, sandbox string, step jobs.Job) (Receipt, error) {
	held, err := g.HeldSandbox(ctx, caller, sandbox)
	if err != nil {
		return Receipt{}, err
	}
	return g.StepIn(ctx, caller, idempotencyKey, held, step)
}

// StepIn is Step for a sandbox that HeldSandbox has returned.
func (g *Gate) StepIn(ctx context.Context, caller store.Caller, idempotencyKey string, held Held, step jobs.Job) (Receipt, error) {
	submission, err := heldSubmission(caller, idempotencyKey, held.ID, step)
	if err != nil {
		return Receipt{}, asProblem(err)
	}
	receipt, err := g.admit(ctx, submission, func(p *preparer) error {
		if held.State == jobs.StateDone {
			return Gone(held.Result)
		}
		p.resolve = func(step jobs.Job) (jobs.Job, error) { return p.rules.ResolveStep(held.Spec, step) }
		return p.add(ctx, "", jobs.Job{}.Over(step), submission.RequestHash)
	})
	if errors.Is(err, store.ErrTooManySteps) {
		refusal := problem(http.StatusTooManyRequests, "", err.Error())
		refusal.RetryAfterSeconds = 1
		return Receipt{}, refusal
	}
	return receipt, asProblem(err)
}

// heldSubmission hashes a request so that it is no repeat of a plain job, or of another sandbox's step.
func heldSubmission(caller store.Caller, idempotencyKey, sandbox string, job jobs.Job) (store.Submission, error) {
	hash := sha256.New()
	if err := json.MarshalWrite(hash, []any{sandbox, job}, json.Deterministic(true)); err != nil {
		return store.Submission{}, unencodable(err)
	}
	return store.Submission{Caller: caller, IdempotencyKey: idempotencyKey, RequestHash: hash.Sum(nil), Count: 1, Sandbox: sandbox}, nil
}

// Held is what a step needs to know of its sandbox. It leaves out the sandbox's files and output, which may be large.
type Held struct {
	jobs.Result
	Spec jobs.Job
}

// HeldSandbox returns one of the caller's held sandboxes, or store.ErrNotFound. It releases the budget of ctx.
func (g *Gate) HeldSandbox(ctx context.Context, caller store.Caller, id string) (Held, error) {
	defer budget.Release(ctx)
	spec, err := g.Store.SandboxSpec(ctx, caller.Tenant.ID, id)
	if err != nil {
		return Held{}, err
	}
	spec.Files = nil
	result, err := g.Store.Result(ctx, caller.Tenant.ID, id)
	result.Outcome = jobs.Outcome{Execution: jobs.Execution{Status: result.Status, Message: result.Message}}
	return Held{Result: result, Spec: spec}, err
}

// FinishStrandedSteps finishes the steps whose sandbox has finished. The rescuer would do so
// within a second; a caller who closes a sandbox gets its steps' results without that delay.
func (g *Gate) FinishStrandedSteps(ctx context.Context) error {
	finished, err := g.Store.FinishStrandedSteps(ctx)
	announce.Finished(g.Bus, finished)
	return err
}

// Gone is the refusal of a step for a sandbox that has ended.
func Gone(sandbox jobs.Result) *jobs.Problem {
	return problem(http.StatusGone, "", fmt.Sprintf("sandbox %s has ended (%s): %s", sandbox.ID, sandbox.Status, sandbox.Message))
}
