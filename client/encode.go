package client

import (
	stdjson "encoding/json"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/kiln/jobs"
)

// marshal encodes equal values as equal bytes, which a repeated idempotency key needs.
func marshal(value any) ([]byte, error) { return json.Marshal(value, json.Deterministic(true)) }

// withWholeCharacters returns a copy of job in which U+FFFD replaces invalid UTF-8 in names and JSON values, where
// a model's text often goes. Contents need no change, since they can travel as base64. In a path, an argument or a
// variable, a replacement would change what the job does, so there it stays an error.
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

// wholeJSON replaces invalid UTF-8 in value. It returns a value with any other fault unchanged, for marshal to
// report.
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
