package eval

import (
	"bytes"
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
	file   string
	line   int
	code   string
	// whole says that code is a program, not what follows the problem's prompt.
	whole bool
	// record is the sample as it goes into the results file. For an item of a
	// code_list it has the item's own fields, and shared has those of the whole list.
	record, shared jsontext.Value

	problem *problem
	key     string
	// size is that of its job as JSON.
	size    int
	outcome *outcome
}

func readSamples(ctx context.Context, path string) ([]*sample, error) {
	var samples []*sample
	err := eachRecord(ctx, path, "samples", records.ReadPython, func(record records.Record) error {
		more, err := parseSamples(record)
		for _, s := range more {
			s.file = path
		}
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
	return splitCodeList(record, id, fields.CodeList)
}

// perSampleLists are LiveCodeBench's lists with an item for each item of code_list.
var perSampleLists = []string{"output_list", "graded_list", "metadata"}

// splitCodeList makes a sample of each program. Each keeps the record's other fields,
// but only its own item of a per-sample list: whole copies would grow with the square of their number.
func splitCodeList(record records.Record, id string, programs []string) ([]*sample, error) {
	var members map[string]jsontext.Value
	if err := json.Unmarshal(record.Data, &members); err != nil {
		return nil, err
	}
	notShared := []string{"code_list", "question_id", "solution"}
	lists := map[string][]jsontext.Value{}
	for _, name := range perSampleLists {
		var items []jsontext.Value
		if json.Unmarshal(members[name], &items) == nil && len(items) == len(programs) {
			lists[name], notShared = items, append(notShared, name)
		}
	}
	shared, err := openObject(record.Data, notShared)
	if err != nil {
		return nil, err
	}
	shared = append(bytes.TrimSuffix(shared, []byte(",")), '}')

	var samples []*sample
	for i, code := range programs {
		own := map[string]any{"question_id": id, "solution": code}
		for name, items := range lists {
			own[name] = items[i : i+1]
		}
		row, err := json.Marshal(own, json.Deterministic(true))
		if err != nil {
			return nil, err
		}
		samples = append(samples, &sample{taskID: id, line: record.Line, code: code, whole: true, record: row, shared: shared})
	}
	return samples, nil
}
