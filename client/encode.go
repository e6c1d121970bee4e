package client

import (
	stdjson "encoding/json"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/kiln/jobs"
)

// marshal gives equal values equal bytes, as a repeated idempotency key needs.
func marshal(value any) ([]byte, error) { return json.Marshal(value, json.Deterministic(true)) }

// withWholeCharacters returns a copy of job that has U+FFFD for half of a character in
// its labels and JSON values, where a model's text often goes. Contents need no such
// help. In a path, an argument or a variable, other bytes would be another job, so there it stays an error.
func withWholeCharacters(job jobs.Job) jobs.Job {
	job.Name, job.Metadata = jobs.AsText([]byte(job.Name)), wholeJSON(job.Metadata)
	if job.Cases == nil {
		return job
	}
	job.Cases = &jobs.Cases{List: slices.Clone(job.Cases.List), Blob: job.Cases.Blob}
	for i := range job.Cases.List {
		c := &job.Cases.List[i]
		c.Name, c.Call, c.Expected = jobs.AsText([]byte(c.Name)), slices.Clone(c.Call), wholeJSON(c.Expected)
		for j, argument := range c.Call {
			c.Call[j] = wholeJSON(argument)
		}
	}
	return job
}

// wholeJSON leaves a value that has some other fault for marshal to report.
func wholeJSON(value stdjson.RawMessage) stdjson.RawMessage {
	if value == nil || jsontext.Value(value).IsValid() {
		return value
	}
	whole, err := jsontext.AppendFormat(nil, value, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return value
	}
	return whole
}
