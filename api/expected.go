package api

import (
	"encoding/json"
	"maps"
	"slices"

	"example.com/kiln/internal/mask"
	"example.com/kiln/jobs"
)

// maxMaskedBytes is how much of an expected output is given once it has been masked.
const maxMaskedBytes = 1 << 20

// jobSecrets masks a job's secrets in what the job expects. A job that should print a secret has it there in the clear.
type jobSecrets struct {
	set *mask.Set
	// unreadable says that this node lacks their key. All that is expected is then masked.
	unreadable bool
}

func (s *Server) secretsOf(r *request, job jobs.Job) jobSecrets {
	sealed := []map[string]string{job.Secrets}
	if job.Setup != nil {
		sealed = append(sealed, job.Setup.Secrets)
	}
	var values []string
	for _, some := range sealed {
		opened, err := s.gate.Secrets.OpenAll(r.caller.Tenant.Name, some)
		if err != nil {
			return jobSecrets{unreadable: true}
		}
		values = slices.AppendSeq(values, maps.Values(opened))
	}
	return jobSecrets{set: mask.OfSecrets(values)}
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
			c.ExpectedStdout.Data, _ = s.set.Apply(text.Data, false, maxMaskedBytes)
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
