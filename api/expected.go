package api

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"example.com/kiln/internal/mask"
	"example.com/kiln/jobs"
	"example.com/kiln/store"
)

// maxMaskedBytes is how much of an expected output is given once it has been masked.
const maxMaskedBytes = 1 << 20

// jobSecrets masks a job's secrets in what the job expects. A job that should print a secret has it there in the clear.
type jobSecrets struct {
	set *mask.Set
	// unreadable says that this node lacks their key. All that is expected is then masked.
	unreadable bool
}

// secretsOf returns the secrets of a job. A step has its sandbox's too.
func (s *Server) secretsOf(ctx context.Context, r *request, id string, job jobs.Job) (jobSecrets, error) {
	sandbox, err := s.sandboxOfStep(ctx, r.tenant(), id)
	if err != nil {
		return jobSecrets{}, err
	}
	var sealed []map[string]string
	for _, owner := range []jobs.Job{job, sandbox} {
		sealed = append(sealed, owner.Secrets)
		if owner.Setup != nil {
			sealed = append(sealed, owner.Setup.Secrets)
		}
	}
	var values []string
	for _, some := range sealed {
		opened, err := s.gate.Secrets.OpenAll(r.caller.Tenant.Name, some)
		if err != nil {
			return jobSecrets{unreadable: true}, nil
		}
		values = slices.AppendSeq(values, maps.Values(opened))
	}
	return jobSecrets{set: mask.OfSecrets(values)}, nil
}

// sandboxOfStep returns a zero job for an id that is no step's, or whose sandbox has passed its retention.
func (s *Server) sandboxOfStep(ctx context.Context, tenant int32, id string) (sandbox jobs.Job, err error) {
	if kind, err := s.store.Kind(ctx, tenant, id); err != nil || kind != store.KindStep {
		return sandbox, err
	}
	// Once a step has finished, only its first event names its sandbox.
	events, err := s.store.Audit(ctx, tenant, id)
	if err == nil && len(events) > 0 {
		owner, _ := events[0].Detail["sandbox"].(string)
		sandbox, err = s.store.Job(ctx, tenant, owner)
	}
	if errors.Is(err, store.ErrNotFound) {
		return jobs.Job{}, nil
	}
	return sandbox, err
}

func (s jobSecrets) any() bool { return s.set != nil || s.unreadable }

// maskExpected leaves an expected output that is a blob as it is.
func (s jobSecrets) maskExpected(c jobs.Case) jobs.Case {
	if !s.any() {
		return c
	}
	if text := c.ExpectedStdout; text != nil && text.Blob == "" {
		c.ExpectedStdout = jobs.Text("***")
		if !s.unreadable {
			masked, _ := s.set.Apply(text.Data, false, maxMaskedBytes)
			c.ExpectedStdout.Data = bytes.Clone(masked) // It may share memory with a large blob.
		}
	}
	maskValue := func(value json.RawMessage) json.RawMessage {
		if masked := s.set.ApplyToJSON(value, maxMaskedBytes); value == nil || masked != nil && !s.unreadable {
			return masked
		}
		return json.RawMessage(`"***"`)
	}
	c.Expected = maskValue(c.Expected)
	for i, other := range c.AlsoExpected {
		c.AlsoExpected[i] = maskValue(other)
	}
	return c
}
