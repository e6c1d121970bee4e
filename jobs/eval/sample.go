package eval

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/kiln/jobs"
)

// Sample is a model's answer to one problem.
type Sample struct {
	// TaskID is empty for a sample that names its problem only by Position.
	TaskID   string
	Position int
	// Code, Record and Shared are the parts that may be large. Record is the sample's
	// own fields. For an item of a list, Shared has the fields that all its items have.
	Code           string
	Record, Shared jsontext.Value

	// whole is set if Code is a whole program, and not what follows the problem's prompt.
	// chat is set if it may have thinking and fences, and missing if it was null.
	whole, chat, missing bool
	// language and files are for problems that take any language.
	language string
	files    map[string]jobs.Content
}

// The fields that may have one sample, and those that may have a list of them. The first that is there counts.
var (
	textFields = []string{"solution", "completion", "generation", "response", "messages"}
	listFields = []string{"code_list", "completions", "responses", "generations", "output"}
)

// ParseSamples reads the samples of one JSON value: an object with a task's id, an object that maps
// ids to lists, or the list for the problem at that position.
func ParseSamples(data []byte, position int) ([]Sample, error) {
	if jsontext.Value(data).Kind() == '[' {
		samples, err := samplesOfList(data, "")
		for i := range samples {
			samples[i].Position = position
		}
		return samples, err
	}
	var fields record
	if err := decode(data, &fields); err != nil {
		return nil, err
	}
	id, err := fields.id(true)
	switch {
	case errors.Is(err, errNoID) && fields["raw_generations"].Kind() == '{': // CRUXEval's scored files have the map there.
		return samplesOfMap(fields["raw_generations"])
	case errors.Is(err, errNoID) && mapsIDs(fields):
		return samplesOfMap(data)
	case err != nil:
		return nil, err
	}
	return samplesOfObject(data, fields, id)
}

func samplesOfObject(data []byte, fields record, id string) ([]Sample, error) {
	// As in EvalPlus, a solution wins over a completion. An empty solution comes from a blank cell of a table, and is ignored.
	if string(fields["solution"]) == `""` && fields.has("completion") {
		delete(fields, "solution")
	}
	if i := slices.IndexFunc(textFields, fields.has); i >= 0 {
		name := textFields[i]
		sample, err := ParseCompletion(fields[name])
		sample.TaskID, sample.Record, sample.language = id, slices.Clone(data), fields.text("language")
		// The fields that kiln has always read are stripped only on request.
		sample.whole, sample.chat = name == "solution", name == "response" || fields[name].Kind() != '"'
		return []Sample{sample}, withField(name, err)
	}
	if i := slices.IndexFunc(listFields, func(name string) bool { return fields[name].Kind() == '[' }); i >= 0 {
		return splitList(data, fields, id, listFields[i])
	}
	if slices.ContainsFunc(textFields, func(name string) bool { return fields[name] != nil }) {
		return []Sample{{TaskID: id, Record: slices.Clone(data), missing: true}}, nil
	}
	return nil, errors.New("the sample has no code; give completion (what follows the prompt), solution (a whole program), " +
		"response or messages (a chat model's answer), or a list in completions or code_list")
}

func withField(name string, err error) error {
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// ParseCompletion reads a model's answer: a text, null, a chat message or a list of them. Of
// messages it takes the assistant's last, and a conversation without one is as null.
func ParseCompletion(value jsontext.Value) (Sample, error) {
	sample := Sample{chat: true}
	type message struct {
		Role    string         `json:"role"`
		Content jsontext.Value `json:"content"`
	}
	var messages []message
	switch value.Kind() {
	case '"':
		err := decode(value, &sample.Code)
		return sample, err
	case '{':
		value = slices.Concat([]byte("["), value, []byte("]"))
	}
	if err := decode(value, &messages); err != nil {
		return sample, errors.New("must be a string, null or chat messages")
	}
	var content jsontext.Value
	for _, m := range messages {
		if m.Role == "assistant" || m.Role == "model" || m.Role == "" {
			content = m.Content
		}
	}
	if sample.missing = absent(content); sample.missing || content.Kind() == '"' {
		err := decode([]byte(cmp.Or(string(content), "null")), &sample.Code)
		return sample, err
	}
	var parts []struct {
		Type string `json:"type"`
		Text string `json:"text"`
	}
	if err := decode(content, &parts); err != nil {
		return sample, errors.New("a message's content must be a string or a list of parts")
	}
	var text strings.Builder
	for _, part := range parts {
		if part.Type != "reasoning" && part.Type != "thinking" {
			text.WriteString(part.Text)
		}
	}
	sample.Code = text.String()
	return sample, nil
}

// InLanguage says which language the sample is in, for a problem that takes any.
func (s *Sample) InLanguage(language string) { s.language = language }

// mapsIDs says whether every field is a list, and none has a name that a sample's would.
func mapsIDs(fields record) bool {
	for name, value := range fields {
		if value.Kind() != '[' || slices.Contains(textFields, name) || slices.Contains(listFields, name) {
			return false
		}
	}
	return len(fields) > 0
}

func samplesOfMap(object []byte) (samples []Sample, err error) {
	for id, list := range members(object) {
		more, err := samplesOfList(list, id)
		if err != nil {
			return nil, fmt.Errorf("%.80q: %w", id, err)
		}
		samples = append(samples, more...)
	}
	return samples, nil
}

// samplesOfList makes a sample of each item, whose record has only that.
func samplesOfList(list []byte, id string) ([]Sample, error) {
	var items []jsontext.Value
	if err := decode(list, &items); err != nil {
		return nil, err
	}
	samples := make([]Sample, len(items))
	for i, item := range items {
		var err error
		if samples[i], err = ParseCompletion(item); err != nil {
			return nil, fmt.Errorf("item %d: %w", i+1, err)
		}
		samples[i].Record = slices.Concat([]byte(`{"completion":`), item, []byte("}"))
		if id != "" {
			samples[i].Identify(id)
		}
	}
	return samples, nil
}

// Identify gives its task's id to a sample whose record has none.
func (s *Sample) Identify(id string) {
	own := map[string]string{"task_id": id}
	if s.language != "" {
		own["language"] = s.language
	}
	s.TaskID = id
	s.Shared, _ = json.Marshal(own, json.Deterministic(true), jsontext.AllowInvalidUTF8(true)) // Strings always encode.
}

// perSampleLists are LiveCodeBench's lists with an item for each item of code_list.
var perSampleLists = []string{"output_list", "graded_list", "metadata"}

// maxSharedBytes bounds a list's other fields times its length, since the result of each item repeats them.
const maxSharedBytes = 1 << 30

// splitList makes a sample of each item of the named list. Each keeps the record's other fields, but
// only its own item of a per-sample list: whole copies would grow with the square of their number.
func splitList(data []byte, fields record, id, name string) ([]Sample, error) {
	samples, err := samplesOfList(fields[name], "")
	if err != nil {
		return nil, withField(name, err)
	}
	isCodeList := name == "code_list"
	notShared, lists := []string{name, "completion"}, map[string][]jsontext.Value{}
	if isCodeList {
		notShared = []string{name, "question_id", "solution"}
	}
	for _, other := range perSampleLists {
		var items []jsontext.Value
		if err := json.Unmarshal(fields[other], &items); err == nil && len(items) == len(samples) {
			lists[other], notShared = items, append(notShared, other)
		}
	}
	shared, err := openObject(data, notShared)
	if err != nil {
		return nil, err
	}
	shared = append(bytes.TrimSuffix(shared, []byte(",")), '}')
	if int64(len(shared))*int64(len(samples)) > maxSharedBytes {
		return nil, fmt.Errorf("its other fields would come to more than %d MiB, once repeated for each of the %d items of %s; leave out the large ones",
			maxSharedBytes>>20, len(samples), name)
	}

	for i := range samples {
		s := &samples[i]
		item := s.Record[len(`{"completion":`) : len(s.Record)-1]
		own := map[string]any{"completion": item}
		if isCodeList {
			own = map[string]any{"question_id": id, "solution": item}
		}
		for other, items := range lists {
			own[other] = items[i : i+1]
		}
		if s.Record, err = json.Marshal(own, json.Deterministic(true), jsontext.AllowInvalidUTF8(true)); err != nil {
			return nil, err
		}
		s.TaskID, s.Shared, s.language, s.whole, s.chat = id, shared, fields.text("language"), isCodeList, !isCodeList
	}
	return samples, nil
}
