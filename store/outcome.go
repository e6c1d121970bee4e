package store

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/kiln/jobs"
)

// lenient keeps text that is not UTF-8 from stopping a write.
var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// storedOutcome is an outcome as its row holds it. The streams are apart, and
// the cases compressed, because JSON can make output seven times larger.
type storedOutcome struct {
	outcome, stdout, stderr, cases []byte
	size                           int64
}

var compressors = sync.Pool{New: func() any {
	writer, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // The level is valid.
	return writer
}}

func encodeOutcome(outcome jobs.Outcome) (stored storedOutcome, err error) {
	stored.stdout, stored.stderr = outcome.StdoutBytes(), outcome.StderrBytes()
	if outcome.Cases != nil {
		var packed bytes.Buffer
		writer := compressors.Get().(*gzip.Writer)
		defer compressors.Put(writer)
		writer.Reset(&packed)
		if err := errors.Join(json.MarshalWrite(writer, outcome.Cases, lenient), writer.Close()); err != nil {
			return stored, fmt.Errorf("the cases %w: %w", errUnstorable, err)
		}
		stored.cases = packed.Bytes()
	}
	const caseOverhead = 256
	for _, c := range outcome.Cases {
		stored.size += int64(caseOverhead + len(c.Stdout) + len(c.Stderr) + len(c.Returned))
	}
	outcome.SetOutput(nil, nil)
	outcome.Cases = nil
	if stored.outcome, err = json.Marshal(outcome, lenient); err != nil {
		return stored, fmt.Errorf("the outcome %w: %w", errUnstorable, err)
	}
	stored.size += int64(len(stored.outcome) + len(stored.stdout) + len(stored.stderr))
	return stored, nil
}

func (s storedOutcome) decode() (outcome jobs.Outcome, err error) {
	if err := json.Unmarshal(s.outcome, &outcome, lenient); err != nil {
		return outcome, err
	}
	outcome.SetOutput(s.stdout, s.stderr)
	if s.cases == nil {
		return outcome, nil
	}
	reader, err := gzip.NewReader(bytes.NewReader(s.cases))
	if err == nil {
		err = json.UnmarshalRead(reader, &outcome.Cases, lenient)
	}
	return outcome, err
}

func decodeJob(name, metadata, spec []byte) (job jobs.Job, err error) {
	if err := json.Unmarshal(spec, &job); err != nil {
		return job, fmt.Errorf("the stored job %w: %w", errUnreadable, err)
	}
	job.Name, job.Metadata = string(name), metadata
	return job, nil
}
