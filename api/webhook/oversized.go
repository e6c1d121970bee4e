package webhook

import (
	"errors"

	"example.com/kiln/internal/jsonstream"
	"example.com/kiln/jobs"
)

// dropOversized empties the fields that could not fit in a body even alone, so that they are never encoded whole. It returns their names.
func dropOversized(outcome *jobs.Outcome) (names []string) {
	dropStream := func(name string, text *string, exact *[]byte) {
		if fits(*text) && fits(*exact) {
			return
		}
		names = append(names, name)
		if *exact != nil {
			names = append(names, name+"_base64")
		}
		*text, *exact = "", nil
	}
	dropStream("stdout", &outcome.Stdout, &outcome.StdoutBase64)
	dropStream("stderr", &outcome.Stderr, &outcome.StderrBase64)
	names = dropField(names, "compile_output", &outcome.CompileOutput)
	names = dropField(names, "setup_output", &outcome.SetupOutput)
	names = dropField(names, "cases", &outcome.Cases)
	names = dropField(names, "displays", &outcome.Displays)
	names = dropField(names, "report", &outcome.Report)
	return dropField(names, "artifacts", &outcome.Artifacts)
}

func dropField[T any](names []string, name string, field *T) []string {
	if fits(*field) {
		return names
	}
	var zero T
	*field = zero
	return append(names, name)
}

// fits stops encoding as soon as the value is larger than a body.
func fits(value any) bool { return jsonstream.Write(&bodyCounter{}, value) == nil }

type bodyCounter struct{ bytes int }

var errOversized = errors.New("larger than a webhook's body")

func (c *bodyCounter) Write(data []byte) (int, error) {
	c.bytes += len(data)
	if c.bytes > MaxBodyBytes {
		return 0, errOversized
	}
	return len(data), nil
}
