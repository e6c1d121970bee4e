package admit

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"

	"github.com/go-json-experiment/json"

	"example.com/kiln/jobs"
	"example.com/kiln/jobs/queue/notify"
	"example.com/kiln/store"
)

// ID returns the sandbox's id.
func (s *HeldSandbox) ID() string { return s.id }

// Snapshot admits a step that takes a snapshot. The receipt's id is that of both the step and the snapshot.
func (s *HeldSandbox) Snapshot(ctx context.Context, idempotencyKey string, request jobs.SnapshotRequest) (Receipt, error) {
	request, err := request.Resolve()
	if err != nil {
		return Receipt{}, asProblem(err)
	}
	spec, err := json.Marshal(store.SnapshotStep{Request: request, Inherited: s.spec.Inherited()}, json.Deterministic(true))
	if err != nil {
		return Receipt{}, asProblem(unencodable(err))
	}
	hash := sha256.Sum256(append([]byte(s.id), spec...))
	submission := store.Submission{Caller: s.caller, IdempotencyKey: idempotencyKey, RequestHash: hash[:], Count: 1, Sandbox: s.id}
	receipt, err := s.gate.admit(ctx, submission, func(p *preparer) error {
		if s.gone != nil {
			return s.gone
		}
		return p.addSnapshotStep(ctx, request.Name, spec, s.spec.Image)
	})
	if err == nil && !receipt.Repeat {
		s.gate.Bus.Publish(notify.Stepped, s.id)
	}
	return receipt, asStepProblem(err)
}

// SnapshotOf returns the snapshot that a finished step has taken, or a problem that says why there is none.
func (s *HeldSandbox) SnapshotOf(ctx context.Context, step jobs.Result) (jobs.Snapshot, error) {
	snapshot, err := s.gate.Store.Snapshot(ctx, s.caller.Tenant.ID, step.ID)
	if !errors.Is(err, store.ErrNotFound) {
		return snapshot, err
	}
	if step.Status == jobs.StatusOK {
		return snapshot, problem(http.StatusGone, "", fmt.Sprintf("the snapshot %s was deleted, or has expired", step.ID))
	}
	if err := s.CheckOpen(ctx); err != nil {
		return snapshot, err
	}
	if step.Status == jobs.StatusInfraError {
		return snapshot, problem(http.StatusInternalServerError, "", step.Message)
	}
	return snapshot, problem(http.StatusConflict, "", step.Message)
}

// addSnapshotStep refuses a snapshot that cannot fit, whatever its size. The worker checks the quota again once it knows the size.
func (p *preparer) addSnapshotStep(ctx context.Context, name string, spec []byte, image string) error {
	quota, err := p.gate.Store.SnapshotQuota(ctx, p.caller.Tenant.ID)
	if err != nil {
		return err
	}
	if err := quota.Check(1); err != nil {
		return problem(http.StatusConflict, "", err.Error())
	}
	audit, err := json.Marshal(submittedDetail{Job: jobs.Digest(spec), Image: image})
	if err != nil {
		return err
	}
	// A step is not placed, since it runs where its sandbox is.
	p.placements, p.count = []placement{{}}, 1
	return writeRecords(&p.prepared, []byte{0}, []byte(name), nil, spec, audit, nil)
}

// inherit gives a job that starts from a snapshot the fields that it inherits. It returns any other job as it is.
func (p *preparer) inherit(ctx context.Context, job jobs.Job) (jobs.Job, error) {
	if job.Snapshot == "" {
		return job, nil
	}
	origin, known := p.origins[job.Snapshot]
	if !known {
		var err error
		origin, err = p.gate.Store.SnapshotOrigin(ctx, p.caller.Tenant.ID, job.Snapshot)
		if errors.Is(err, store.ErrNotFound) {
			return job, &jobs.FieldError{Field: "snapshot", Problem: fmt.Sprintf("this tenant has no snapshot %.100q; it may have expired", job.Snapshot)}
		}
		if err != nil {
			return job, err
		}
		origin.Secrets = nil
		p.origins[origin.ID] = origin
	}
	job.Snapshot = origin.ID
	return job.Inherit(origin.Inherited)
}
