package eval

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Sample is a model's answer to one problem.
type Sample struct {
	TaskID string
	Code   string
	// whole is set if Code is a whole program, and not what follows the problem's prompt.
	whole bool
	// record is the sample's own fields. For an item of a code_list, shared has those of the whole list.
	record, shared jsontext.Value
}

// ParseSamples reads the one sample of a JSON object, or LiveCodeBench's list of them.
func ParseSamples(record []byte) ([]Sample, error) {
	var fields struct {
		identity
		Completion *string  `json:"completion"`
		Solution   *string  `json:"solution"`
		Generation *string  `json:"generation"`
		CodeList   []string `json:"code_list"`
	}
	if err := decode(record, &fields); err != nil {
		return nil, err
	}
	id, err := fields.id()
	if err != nil {
		return nil, err
	}
	// As in EvalPlus, a solution wins over a completion. An empty solution comes from a blank cell of a table, and is ignored.
	if fields.Solution != nil && *fields.Solution == "" && fields.Completion != nil {
		fields.Solution = nil
	}
	if code := cmp.Or(fields.Solution, fields.Completion, fields.Generation); code != nil {
		return []Sample{{TaskID: id, Code: *code, whole: fields.Solution != nil, record: slices.Clone(record)}}, nil
	}
	if fields.CodeList == nil {
		return nil, errors.New("the sample has no code; give completion (what follows the prompt), solution (a whole program) or code_list")
	}
	return splitCodeList(record, id, fields.CodeList)
}

// perSampleLists are LiveCodeBench's lists with an item for each item of code_list.
var perSampleLists = []string{"output_list", "graded_list", "metadata"}

// maxSharedBytes bounds a code_list's other fields times its length, since the result of each item repeats them.
const maxSharedBytes = 1 << 30

// splitCodeList makes a sample of each program. Each keeps the record's other fields,
// but only its own item of a per-sample list: whole copies would grow with the square of their number.
func splitCodeList(record []byte, id string, programs []string) ([]Sample, error) {
	var members map[string]jsontext.Value
	if err := json.Unmarshal(record, &members); err != nil {
		return nil, err
	}
	notShared := []string{"code_list", "question_id", "solution"}
	lists := map[string][]jsontext.Value{}
	for _, name := range perSampleLists {
		var items []jsontext.Value
		if err := json.Unmarshal(members[name], &items); err == nil && len(items) == len(programs) {
			lists[name], notShared = items, append(notShared, name)
		}
	}
	shared, err := openObject(record, notShared)
	if err != nil {
		return nil, err
	}
	shared = append(bytes.TrimSuffix(shared, []byte(",")), '}')
	if int64(len(shared))*int64(len(programs)) > maxSharedBytes {
		return nil, fmt.Errorf("its other fields would come to more than %d MiB, once repeated for each of the %d items of code_list; leave out the large ones",
			maxSharedBytes>>20, len(programs))
	}

	var samples []Sample
	for i, code := range programs {
		own := map[string]any{"question_id": id, "solution": code}
		for name, items := range lists {
			own[name] = items[i : i+1]
		}
		row, err := json.Marshal(own, json.Deterministic(true))
		if err != nil {
			return nil, err
		}
		samples = append(samples, Sample{TaskID: id, Code: code, whole: true, record: row, shared: shared})
	}
	return samples, nil
}

// RecordWith returns the sample's fields as one line of JSON, followed by those of the object added.
// The sample's own fields with the replaced names are left out.
func (s *Sample) RecordWith(added jsontext.Value, replaced []string) ([]byte, error) {
	line, err := openObject(s.record, replaced)
	if err != nil {
		return nil, err
	}
	if s.shared != nil {
		shared, err := openObject(s.shared, replaced)
		if err != nil {
			return nil, err
		}
		line = append(line, shared[1:]...)
	}
	return append(line, added[1:]...), nil
}

// openObject returns an object on one line, without the named members and without its closing brace.
// Each member ends in a comma, so that more can be appended.
func openObject(object jsontext.Value, without []string) ([]byte, error) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(object))
	if _, err := decoder.ReadToken(); err != nil {
		return nil, err
	}
	line := []byte("{")
	for decoder.PeekKind() == '"' {
		token, err := decoder.ReadToken()
		if err != nil {
			return nil, err
		}
		name := token.String()
		value, err := decoder.ReadValue()
		if err != nil {
			return nil, err
		}
		if slices.Contains(without, name) {
			continue
		}
		line, err = jsontext.AppendQuote(line, name)
		if err != nil {
			return nil, err
		}
		line, err = jsontext.AppendFormat(append(line, ':'), value)
		if err != nil {
			return nil, err
		}
		line = append(line, ',')
	}
	return line, nil
}
