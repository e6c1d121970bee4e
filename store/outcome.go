package store

import (
	"bytes"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/kiln/internal/jsonstream"
	"example.com/kiln/jobs"
)

// lenient keeps text that is not UTF-8 from stopping a write.
var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// storedOutcome is an outcome in the columns of its row. The streams have columns of
// their own, and the cases are compressed, because JSON can make output seven times larger.
type storedOutcome struct {
	outcome, stdout, stderr, cases []byte
	size                           int64
}

func encodeOutcome(outcome jobs.Outcome) (stored storedOutcome, err error) {
	stored.stdout, stored.stderr = outcome.StdoutBytes(), outcome.StderrBytes()
	if outcome.Cases != nil {
		if stored.cases, err = packCases(outcome.Cases); err != nil {
			return stored, fmt.Errorf("the cases %w: %w", errUnstorable, err)
		}
	}
	const caseOverhead = 256
	for _, c := range outcome.Cases {
		stored.size += int64(caseOverhead + len(c.Name) + len(c.Message) + len(c.Returned))
		stored.size += int64(len(c.Stdout) + len(c.Stderr) + len(c.StdoutBase64) + len(c.StderrBase64))
	}
	outcome.SetOutput(nil, nil)
	outcome.Cases = nil
	var encoded bytes.Buffer
	if err := jsonstream.Write(&encoded, &outcome); err != nil {
		return stored, fmt.Errorf("the outcome %w: %w", errUnstorable, err)
	}
	stored.outcome = encoded.Bytes()
	stored.size += int64(len(stored.outcome) + len(stored.stdout) + len(stored.stderr))
	return stored, nil
}

// decode returns an outcome that shares no memory with s, whose bytes may belong to the driver.
func (s storedOutcome) decode() (outcome jobs.Outcome, err error) {
	if err := json.Unmarshal(s.outcome, &outcome, lenient); err != nil {
		return outcome, fmt.Errorf("the stored outcome %w: %w", errUnreadable, err)
	}
	outcome.SetOutput(s.stdout, s.stderr)
	outcome.StdoutBase64, outcome.StderrBase64 = bytes.Clone(outcome.StdoutBase64), bytes.Clone(outcome.StderrBase64)
	if s.cases == nil {
		return outcome, nil
	}
	if outcome.Cases, err = unpackCases(s.cases); err != nil {
		return outcome, fmt.Errorf("the stored cases %w: %w", errUnreadable, err)
	}
	return outcome, nil
}

func decodeJob(name, metadata, spec []byte) (job jobs.Job, err error) {
	if err := json.Unmarshal(spec, &job); err != nil {
		return job, fmt.Errorf("the stored job %w: %w", errUnreadable, err)
	}
	job.Name, job.Metadata = string(name), metadata
	return job, nil
}
