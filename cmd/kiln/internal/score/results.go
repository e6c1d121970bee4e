package score

import (
	"bufio"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/kiln/jobs"
	"example.com/kiln/jobs/eval"
	"example.com/kiln/jobs/records"
)

// outcome is the part of a sample's result that is kept.
type outcome struct {
	JobID   string       `json:"job_id"`
	Status  jobs.Status  `json:"status"`
	Verdict jobs.Verdict `json:"verdict,omitzero"`
	// Why says what kept the sample from passing.
	Why string `json:"why,omitzero"`
	// PassedBase is for a problem with base tests, and Score for one with groups.
	PassedBase *bool    `json:"passed_base,omitzero"`
	Score      *float64 `json:"score,omitzero"`
	// LeftOut is eval.Prepared's.
	LeftOut bool `json:"-"`
}

// statusNotSubmitted is the status of a sample that fails without a job.
const statusNotSubmitted jobs.Status = "not_submitted"

func notSubmitted(why string) *outcome {
	return &outcome{Status: statusNotSubmitted, Verdict: jobs.VerdictFailed, Why: why}
}

// scored is false for kiln's own failures and for cancelled jobs, which have no verdict.
func (o *outcome) scored() bool { return o != nil && o.Verdict != "" }

func (o *outcome) passed() bool { return o != nil && o.Verdict == jobs.VerdictPassed }

func (o *outcome) passedBase() bool { return o.passed() || o.PassedBase != nil && *o.PassedBase }

func (p *plan) outcomeOf(s *sample, result *jobs.Result) *outcome {
	// A failure to read the source only makes the explanation shorter.
	source := func() string {
		_, prepared, _ := p.prepare(s)
		tests, _ := p.kept.get(s.problem.blobs[0])
		if prepared.Job.Tests == nil {
			return prepared.Program
		}
		return string(prepared.Job.Code.Data) + "\n" + string(tests)
	}
	o := &outcome{JobID: result.ID, Status: result.Status, Verdict: result.Verdict, Why: eval.Why(result, source), Score: result.Score}
	if s.problem.HasBase && o.scored() {
		o.PassedBase = new(eval.PassedBase(result, s.problem.Token))
	}
	return o
}

// verdictFields are what the results file adds to a sample. The first two are human-eval's.
type verdictFields struct {
	Result string `json:"result"`
	// Passed is null for a sample that was not scored.
	Passed     *bool       `json:"passed"`
	Status     jobs.Status `json:"status,omitzero"`
	JobID      string      `json:"job_id,omitzero"`
	Cause      string      `json:"cause,omitzero"`
	PassedBase *bool       `json:"passed_base,omitzero"`
	Score      *float64    `json:"score,omitzero"`
	CodeRun    string      `json:"code_run,omitzero"`
}

// replaces returns the names of the sample's own fields that these take the place of.
func (f *verdictFields) replaces() []string {
	names := []string{"result", "passed", "status", "job_id", "cause", "passed_base", "code_run"}
	if f.Score != nil {
		return append(names, "score")
	}
	return names
}

func (o *outcome) fields() verdictFields {
	if o == nil {
		return verdictFields{Result: "not scored"}
	}
	fields := verdictFields{Result: "failed: " + o.Why, Passed: new(o.passed()), Status: o.Status, JobID: o.JobID, PassedBase: o.PassedBase, Score: o.Score}
	switch {
	case !o.scored():
		fields.Result, fields.Passed = "not scored: "+o.Why, nil
		return fields
	case o.passed():
		fields.Result = "passed"
		return fields
	case o.Status == jobs.StatusTimeout:
		fields.Result = "timed out"
	}
	fields.Cause, _ = eval.Cause(o.Status, o.Why)
	return fields
}

// writeResults writes each sample, in order and with its own fields, and how it did, as JSON Lines.
func (p *plan) writeResults(w io.Writer) error {
	buffered := bufio.NewWriter(w)
	for _, s := range p.samples {
		whole, prepared, err := p.prepare(s)
		if err != nil {
			return err
		}
		fields := s.outcome.fields()
		if fields.JobID != "" {
			fields.CodeRun = prepared.Program
		}
		added, err := json.Marshal(fields, jsontext.AllowInvalidUTF8(true))
		if err != nil {
			return err
		}
		line, err := whole.RecordWith(added, fields.replaces())
		if err != nil {
			return err
		}
		if _, err := buffered.Write(records.AppendLine(nil, line)); err != nil {
			return err
		}
	}
	return buffered.Flush()
}
