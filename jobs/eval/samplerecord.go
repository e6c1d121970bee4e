package eval

import (
	"bytes"
	"iter"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// RecordWith returns the sample's fields as one line of JSON, followed by those of the object added.
// The sample's own fields with the replaced names are left out.
func (s *Sample) RecordWith(added jsontext.Value, replaced []string) ([]byte, error) {
	line := []byte("{")
	for _, object := range []jsontext.Value{s.Record, s.Shared} {
		open, err := openObject(object, replaced)
		if err != nil {
			return nil, err
		}
		line = append(line, open[1:]...)
	}
	return append(line, added[1:]...), nil
}

// Field is the function Field for a sample.
func (s *Sample) Field(path string) (string, bool) {
	if value, found := Field(s.Record, path); found {
		return value, true
	}
	return Field(s.Shared, path)
}

// members yields the members of a valid object in their order. Each value lasts until the next.
func members(object []byte) iter.Seq2[string, jsontext.Value] {
	return func(yield func(string, jsontext.Value) bool) {
		decoder := jsontext.NewDecoder(bytes.NewBuffer(object), jsontext.AllowInvalidUTF8(true))
		for _, err := decoder.ReadToken(); err == nil && decoder.PeekKind() == '"'; {
			token, _ := decoder.ReadToken() // Reading the value fails too if this has.
			name := token.String()
			var value jsontext.Value
			if value, err = decoder.ReadValue(); err != nil || !yield(name, value) {
				return
			}
		}
	}
}

// openObject returns an object on one line, without the named members and without its closing brace.
// Each member ends in a comma, so that more can be appended.
func openObject(object jsontext.Value, without []string) (line []byte, err error) {
	line = []byte("{")
	for name, value := range members(object) {
		if slices.Contains(without, name) {
			continue
		}
		if line, err = jsontext.AppendQuote(line, name); err != nil {
			return nil, err
		}
		if line, err = jsontext.AppendFormat(append(line, ':'), value); err != nil {
			return nil, err
		}
		line = append(line, ',')
	}
	return line, nil
}
