package records_test

import (
	"strings"
	"testing"
	"testing/iotest"

	"example.com/kiln/jobs/records"
)

func TestReadPython(t *testing.T) {
	for text, want := range map[string]string{
		`{"a":[NaN,Infinity,-Infinity]}`:        `{"a":[null,1e999,-1e999]}`,
		`{"NaN":"\"Infinity\\","b":NaN}`:        `{"NaN":"\"Infinity\\","b":null}`,
		`{"a":"\ud83d\ud83d\ude00\ude00"}`:      `{"a":"\ufffd\ud83d\ude00\ufffd"}`,
		`{"a":"\\ud83d \u00e9 \ud83d\n\ud83d"}`: `{"a":"\\ud83d \u00e9 \ufffd\n\ufffd"}`,
	} {
		const copies = 500 // Enough to cross every buffer's end.
		line := 0
		for record, err := range records.ReadPython(iotest.HalfReader(strings.NewReader(strings.Repeat(text+"\n", copies)))) {
			line++
			if err != nil || string(record.Data) != want || record.Line != line {
				t.Fatalf("%s: line %d: %s, %v", text, record.Line, record.Data, err)
			}
		}
		if line != copies {
			t.Errorf("%s: %d records", text, line)
		}
	}
	var last error
	for _, last = range records.ReadPython(strings.NewReader("{\"a\":\"\xff\"}")) {
	}
	if last == nil {
		t.Error("text that is not UTF-8 is accepted")
	}
}
