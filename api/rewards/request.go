package rewards

import (
	stdjson "encoding/json"
	"fmt"

	"example.com/kiln/api/admit"
	"example.com/kiln/jobs"
	"example.com/kiln/jobs/eval"
)

// MaxRequestBytes is the size of the largest request. Problems that are blobs do not count.
const MaxRequestBytes = jobs.MaxJobBytes

const maxSamples = 100_000

// Request asks for the rewards of samples.
type Request struct {
	Problems []jobs.Content `json:"problems" doc:"Each is the JSON text of one record of a data set."`
	Samples  []Sample       `json:"samples"`

	PartialCredit       bool            `json:"partial_credit,omitzero" doc:"A sample that fails earns the share of the tests that it passes."`
	PromptOpensThinking bool            `json:"prompt_opens_thinking,omitzero" doc:"Each completion starts inside its thinking."`
	Predict             eval.Prediction `json:"predict,omitzero" enum:"input,output" doc:"CRUXEval's task."`
	TimeoutSeconds      float64         `json:"timeout_seconds,omitzero" minimum:"0" doc:"The wall time of a sample, or of each of its cases."`
	MemoryMB            jobs.Count      `json:"memory_mb,omitzero"`
	Image               string          `json:"image,omitzero"`
}

// Sample is a model's answer to one of the request's problems.
type Sample struct {
	Problem    int                `json:"problem" doc:"The problem's place in the request, from 0."`
	Completion stdjson.RawMessage `json:"completion" doc:"A text, a chat message, a list of messages, or null."`
	Language   string             `json:"language,omitzero" doc:"For a problem that takes any language. The default is told from the code."`
}

func refusal(field, format string, args ...any) error {
	return &jobs.FieldError{Field: field, Problem: fmt.Sprintf(format, args...)}
}

// samplesByProblem checks the request, and returns the places of each problem's samples.
func (r *Request) samplesByProblem() ([][]int, error) {
	switch {
	case len(r.Samples) == 0:
		return nil, refusal("samples", "is empty")
	case len(r.Samples) > maxSamples:
		return nil, refusal("samples", "has more than the maximum of %d entries; split them over several requests", maxSamples)
	case len(r.Problems) > len(r.Samples):
		return nil, refusal("problems", "has more entries than samples; leave out those that have no sample")
	case r.Predict != "" && r.Predict != eval.PredictInput && r.Predict != eval.PredictOutput:
		return nil, refusal("predict", "must be input or output")
	case r.TimeoutSeconds < 0:
		return nil, refusal("timeout_seconds", "must not be negative")
	}
	places := make([][]int, len(r.Problems))
	for i, sample := range r.Samples {
		if sample.Problem < 0 || sample.Problem >= len(places) {
			return nil, refusal(fmt.Sprintf("samples[%d].problem", i), "names none of the %d problems, which count from 0", len(places))
		}
		if sample.Completion == nil {
			return nil, refusal(fmt.Sprintf("samples[%d].completion", i), "is missing")
		}
		places[sample.Problem] = append(places[sample.Problem], i)
	}
	return places, nil
}

func (r *Request) options() eval.Options {
	return eval.Options{
		PartialCredit: r.PartialCredit, PromptOpensThinking: r.PromptOpensThinking, Predict: r.Predict,
		TimeoutSeconds: r.TimeoutSeconds, MemoryMB: r.MemoryMB, Image: r.Image, MaxUnpackedBytes: admit.MaxBlobBytes,
	}
}
