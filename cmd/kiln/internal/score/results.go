package score

import (
	"bufio"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"example.com/kiln/jobs"
	"example.com/kiln/jobs/records"
)

// outcome is the part of a sample's result that is kept.
type outcome struct {
	JobID   string       `json:"job_id"`
	Status  jobs.Status  `json:"status"`
	Verdict jobs.Verdict `json:"verdict,omitzero"`
	// Why says what kept the sample from passing.
	Why string `json:"why,omitzero"`
}

// statusNotSubmitted is the status of a sample that fails without a job.
const statusNotSubmitted jobs.Status = "not_submitted"

func notSubmitted(why string) *outcome {
	return &outcome{Status: statusNotSubmitted, Verdict: jobs.VerdictFailed, Why: why}
}

// scored is false for kiln's own failures and for cancelled jobs, which have no verdict.
func (o *outcome) scored() bool { return o != nil && o.Verdict != "" }

func newOutcome(result jobs.Result) *outcome {
	o := &outcome{JobID: result.ID, Status: result.Status, Verdict: result.Verdict, Why: result.Message}
	stderr := result.Stderr
	if len(result.Cases) > 0 {
		stderr = result.Cases[len(result.Cases)-1].Stderr
	}
	switch result.Status {
	case jobs.StatusRuntimeError:
		o.Why = strings.TrimSpace(o.Why + " " + errorLine(stderr, slices.Backward))
	case jobs.StatusCompileError:
		o.Why = strings.TrimSpace(o.Why + " " + errorLine(result.CompileOutput, slices.All))
	default:
	}
	return o
}

// errorLine returns the first line, in the given order, that names an error; or else just the first.
func errorLine[Order ~func(func(int, string) bool)](output string, order func([]string) Order) string {
	const maxRunes = 300
	found := ""
	for _, line := range order(strings.Split(strings.TrimSpace(output), "\n")) {
		if strings.Contains(strings.ToLower(line), "error") {
			found = line
			break
		}
		if found == "" {
			found = line
		}
	}
	runes := []rune(strings.TrimSpace(found))
	return string(runes[:min(len(runes), maxRunes)])
}

// verdictFields are what the results file adds to a sample. The first two are human-eval's.
type verdictFields struct {
	Result string `json:"result"`
	// Passed is null for a sample that was not scored.
	Passed *bool       `json:"passed"`
	Status jobs.Status `json:"status,omitzero"`
	JobID  string      `json:"job_id,omitzero"`
}

var verdictFieldNames = []string{"result", "passed", "status", "job_id"}

func (o *outcome) fields() verdictFields {
	if o == nil {
		return verdictFields{Result: "not scored"}
	}
	fields := verdictFields{Result: "failed: " + o.Why, Passed: new(o.Verdict == jobs.VerdictPassed), Status: o.Status, JobID: o.JobID}
	switch {
	case !o.scored():
		fields.Result, fields.Passed = "not scored: "+o.Why, nil
	case *fields.Passed:
		fields.Result = "passed"
	case o.Status == jobs.StatusTimeout:
		fields.Result = "timed out"
	}
	return fields
}

// writeResults writes each sample, in order and with its own fields, and how it did, as JSON Lines.
func (p *plan) writeResults(w io.Writer) error {
	buffered := bufio.NewWriter(w)
	for _, s := range p.samples {
		added, err := json.Marshal(s.outcome.fields())
		if err != nil {
			return err
		}
		line, err := s.RecordWith(added, verdictFieldNames)
		if err != nil {
			return err
		}
		if _, err := buffered.Write(records.AppendLine(nil, line)); err != nil {
			return err
		}
	}
	return buffered.Flush()
}
