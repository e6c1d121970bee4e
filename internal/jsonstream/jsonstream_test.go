package jsonstream_test

import (
	"bytes"
	"io"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/kiln/internal/costtest"
	"example.com/kiln/internal/jsonstream"
	"example.com/kiln/jobs"
)

func FuzzWriteGivesWhatMarshalGives(f *testing.F) {
	for _, seed := range []string{"", "a", "\x01", "é€😀", "\"\\\n", "\xff", "a\xe2\x82", "\u2028<"} {
		f.Add(seed, uint8(1))
	}
	f.Fuzz(func(t *testing.T, unit string, shift uint8) {
		text := strings.Repeat("x", int(shift)) + strings.Repeat(unit, 70_000/max(len(unit), 1))
		done := jobs.Result{Progress: jobs.Progress{State: jobs.StateDone, Name: unit, Metadata: []byte(`{"a":1}`)}}
		done.SetOutput([]byte(text), []byte(unit+text))
		done.Cases = []jobs.CaseResult{{Execution: done.Execution}, {}}
		value := map[string]any{"results": []jobs.Result{done, {}}, "event": jobs.Event{Result: &done}, "text": text, "bytes": []byte(text)}

		want, err := json.Marshal(value, jsontext.AllowInvalidUTF8(true), json.Deterministic(true))
		if err != nil {
			t.Fatal(err)
		}
		var got bytes.Buffer
		if err := jsonstream.Write(&got, value, json.Deterministic(true)); err != nil || !bytes.Equal(got.Bytes(), want) {
			t.Errorf("%d bytes and %v, which differ from Marshal's %d", got.Len(), err, len(want))
		}
	})
}

func TestLongStringsTakeNoMemory(t *testing.T) {
	result := jobs.Result{Progress: jobs.Progress{State: jobs.StateDone}}
	result.SetOutput(bytes.Repeat([]byte{1}, 8<<20), bytes.Repeat([]byte{1, 0xff}, 4<<20))
	for _, value := range []any{result, map[string]any{"text": result.Stdout, "bytes": result.StderrBase64}} {
		costtest.Within(t, 3*costtest.MiB, func() {
			if err := jsonstream.Write(io.Discard, value); err != nil {
				t.Error(err)
			}
		})
	}
}
