package eval

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/kiln/jobs"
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
	if code := cmp.Or(fields.Solution, fields.Completion); code != nil {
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

// identity is the part that problems and samples share.
type identity struct {
	TaskID     jsontext.Value `json:"task_id"`
	QuestionID jsontext.Value `json:"question_id"`
}

// wholeNumber also matches the 11.0 that a table makes of 11.
var wholeNumber = regexp.MustCompile(`^(\d+)(?:\.0+)?$`)

func (i identity) id() (string, error) {
	value := i.TaskID
	if absent(value) {
		value = i.QuestionID
	}
	if number := wholeNumber.FindSubmatch(value); number != nil {
		return string(number[1]), nil
	}
	var id string
	if absent(value) {
		return "", errors.New("task_id is missing")
	}
	if err := json.Unmarshal(value, &id); err != nil || strings.TrimSpace(id) == "" {
		return "", errors.New("task_id must be a name or a whole number")
	}
	return strings.TrimSpace(id), nil
}

func absent(value jsontext.Value) bool { return len(value) == 0 || value.Kind() == 'n' }

// decode ignores unknown fields: these files carry whatever their makers found useful.
func decode(data []byte, v any) error {
	if err := json.Unmarshal(data, v); err != nil {
		return jobs.Explain(err, reflect.TypeOf(v))
	}
	return nil
}
