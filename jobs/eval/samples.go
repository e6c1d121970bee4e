package eval

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/kiln/jobs/records"
)

// sample is one attempt at one problem.
type sample struct {
	taskID string
	line   int
	code   string
	// whole says that code is a program, not what follows the problem's prompt.
	whole bool
	// record is the sample as it goes into the results file.
	record jsontext.Value

	problem *problem
	key     string
	outcome *outcome
}

func readSamples(ctx context.Context, path string) ([]*sample, error) {
	var samples []*sample
	err := eachRecord(ctx, path, "samples", records.ReadPython, func(record records.Record) error {
		more, err := parseSamples(record)
		samples = append(samples, more...)
		return err
	})
	if err == nil && samples == nil {
		err = errors.New(path + ": every code_list is empty")
	}
	return samples, err
}

// parseSamples reads the one sample of a record, or LiveCodeBench's list of them.
func parseSamples(record records.Record) ([]*sample, error) {
	var fields struct {
		identity
		Completion *string  `json:"completion"`
		Solution   *string  `json:"solution"`
		Generation *string  `json:"generation"`
		CodeList   []string `json:"code_list"`
	}
	if err := decode(record.Data, &fields); err != nil {
		return nil, err
	}
	id, err := fields.id()
	if err != nil {
		return nil, err
	}
	// As in EvalPlus, a solution wins over a completion. An empty one is a table's blank cell.
	if fields.Solution != nil && *fields.Solution == "" && fields.Completion != nil {
		fields.Solution = nil
	}
	if code := cmp.Or(fields.Solution, fields.Completion, fields.Generation); code != nil {
		return []*sample{{taskID: id, line: record.Line, code: *code, whole: fields.Solution != nil, record: slices.Clone(record.Data)}}, nil
	}
	if fields.CodeList == nil {
		return nil, errors.New("the sample has no code; give completion (what follows the prompt), solution (a whole program) or code_list")
	}
	var samples []*sample
	for _, code := range fields.CodeList {
		row, err := json.Marshal(map[string]string{"question_id": id, "solution": code}, json.Deterministic(true))
		if err != nil {
			return nil, err
		}
		samples = append(samples, &sample{taskID: id, line: record.Line, code: code, whole: true, record: row})
	}
	return samples, nil
}
