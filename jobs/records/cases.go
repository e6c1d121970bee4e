package records

import (
	"bytes"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"example.com/kiln/jobs"
)

// ParseCases is jobs.ParseCases for a blob in any form that Read takes. Its error is a *jobs.FieldError.
func ParseCases(blob []byte) ([]jobs.Case, error) { return parseCases(blob, jobs.MaxJobBytes) }

func parseCases(blob []byte, room int) ([]jobs.Case, error) {
	if cases, err := jobs.ParseCases(blob); err == nil {
		return cases, nil
	}
	lines, err := asLines(blob, room)
	if err != nil {
		return nil, &jobs.FieldError{Field: "cases", Problem: "in the blob, " + err.Error()}
	}
	return jobs.ParseCases(lines)
}

// asLines returns a file's records as JSON Lines. Unpacking may add at most room bytes to it.
func asLines(file []byte, room int) (lines []byte, err error) {
	text, err := asUTF8(bytes.NewReader(file))
	if err != nil {
		return nil, err
	}
	bounded := &io.LimitedReader{R: text, N: int64(len(file) + room)}
	for record, fault := range readText(bounded) {
		if err = fault; err == nil {
			compact := jsontext.Value(record.Data).Clone()
			_ = compact.Compact() // It is valid.
			lines = append(append(lines, compact...), '\n')
		}
	}
	if bounded.N == 0 {
		return nil, fmt.Errorf("unpacking adds more than %d MiB; upload it unpacked", room>>20)
	}
	return lines, err
}
