package eval

import (
	"errors"
	"reflect"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/kiln/jobs"
)

// identity is the part that problems and samples share.
type identity struct {
	TaskID     jsontext.Value `json:"task_id"`
	QuestionID jsontext.Value `json:"question_id"`
}

// wholeNumber also matches 11.0, which is how a data frame may write 11.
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
// It reads half of a character as U+FFFD.
func decode(data []byte, v any) error {
	if err := json.Unmarshal(data, v, jsontext.AllowInvalidUTF8(true)); err != nil {
		return jobs.Explain(err, reflect.TypeOf(v))
	}
	return nil
}
