package eval

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/kiln/jobs"
	"example.com/kiln/jobs/records"
)

// record is the fields of a problem or a sample.
type record map[string]jsontext.Value

// has says whether the field is there, and not null.
func (r record) has(field string) bool { return !absent(r[field]) }

// text returns a field that is a string, and otherwise "".
func (r record) text(field string) (text string) {
	_ = decode(r[field], &text)
	return text
}

// idFields are tried in order.
var idFields = []string{"task_id", "question_id", "problem_id", "id", "name"}

// wholeNumber also matches 11.0, which is how a data frame may write 11.
var wholeNumber = regexp.MustCompile(`^(\d+)(?:\.0+)?$`)

var errNoID = errors.New("task_id is missing")

// id returns the id of the record's task. The field name counts only with orName.
func (r record) id(orName bool) (string, error) {
	for _, field := range idFields {
		if !r.has(field) || field == "name" && !orName {
			continue
		}
		if number := wholeNumber.FindSubmatch(r[field]); number != nil {
			return string(number[1]), nil
		}
		if id := strings.TrimSpace(r.text(field)); id != "" {
			return id, nil
		}
		return "", fmt.Errorf("%s must be a name or a whole number", field)
	}
	return "", errNoID
}

// TaskID returns the id of the task of a sample, or of a line of results.
func TaskID(object []byte) (string, error) {
	var fields record
	if err := decode(object, &fields); err != nil {
		return "", err
	}
	return fields.id(true)
}

// Field returns the value at a path such as "metadata.model" in a JSON object, as text. It reports whether there is one.
func Field(object []byte, path string) (string, bool) {
	var fields record
	if decode(object, &fields) != nil {
		return "", false
	}
	if outer, inner, nested := strings.Cut(path, "."); nested && !fields.has(path) {
		if text := fields.text(outer); text != "" {
			return Field([]byte(text), inner)
		}
		return Field(fields[outer], inner)
	}
	if fields[path].Kind() == '"' {
		return fields.text(path), true
	}
	value := fields[path].Clone()
	_ = value.Compact() // It is valid, or absent.
	return string(value), fields.has(path)
}

func absent(value jsontext.Value) bool { return len(value) == 0 || value.Kind() == 'n' }

// maxDecodedValues bounds what one call of decode builds, since a value such as 0 takes many times its size.
// A list that stays JSON, such as a test's argument, counts as one.
const maxDecodedValues = 2_000_000

var errTooManyValues = fmt.Errorf("it has more than the maximum of %d values", maxDecodedValues)

// decode ignores unknown fields: these files carry whatever their makers found useful.
// It reads half of a character as U+FFFD.
func decode(data []byte, v any) error {
	options, values := jsontext.AllowInvalidUTF8(true), 0
	if len(data) > maxDecodedValues {
		options = json.JoinOptions(options, json.WithUnmarshalers(json.UnmarshalFromFunc(func(*jsontext.Decoder, any) error {
			if values++; values > maxDecodedValues {
				return errTooManyValues
			}
			return errors.ErrUnsupported // The value is decoded as usual.
		})))
	}
	if err := json.Unmarshal(data, v, options); values > maxDecodedValues {
		return errTooManyValues
	} else if err != nil {
		return jobs.Explain(err, reflect.TypeOf(v))
	}
	return nil
}

// decodeInText reads a field that has a value, or that value's JSON in a string, as Python's json module writes it.
// An empty string or null leaves v as it is.
func decodeInText(field jsontext.Value, v any) error {
	if field.Kind() == '"' {
		var text string
		if err := decode(field, &text); err != nil {
			return err
		}
		field = bytes.TrimSpace(records.FromPython([]byte(text)))
	}
	if absent(field) {
		return nil
	}
	return decode(field, v)
}
