package eval

import (
	"bytes"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/kiln/internal/costtest"
	"example.com/kiln/jobs"
)

func TestPackedTestsAreBounded(t *testing.T) {
	bomb := []byte(packed("[" + strings.Repeat(" ", 40*costtest.MiB)))
	costtest.Within(t, 2*costtest.MiB, func() {
		if _, err := unpack(bomb, 32*costtest.MiB); err == nil || !strings.Contains(err.Error(), "32 MiB") {
			t.Errorf("got %v", err)
		}
	})
	costtest.Linear(t, 2*jobs.MaxCases, 2*costtest.MiB, func(size int) func() {
		field := jsontext.Value(`"` + packed("[{}"+strings.Repeat(",{}", 10*size)+"]") + `"`)
		return func() {
			if _, err := liveCases("private", field, "", defaultMaxUnpackedBytes); err == nil || !strings.Contains(err.Error(), "maximum of 10000") {
				t.Errorf("got %v", err)
			}
		}
	})
}

func FuzzPackedTests(f *testing.F) {
	f.Add([]byte("\x80\x04\x95\x08\x00\x00\x00\x00\x00\x00\x00\x8c\x04[{}]\x94."))
	f.Add([]byte(`[{"input": "1", "output": "[true, 1e3]"}]`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if text, err := unpack([]byte(packed(string(data))), 1<<20); err == nil && !bytes.Contains(data, text) {
			t.Errorf("%q unpacked to %q", data, text)
		}
		if text, err := unpack(data, 100); len(text) > 100 {
			t.Errorf("%q unpacked to %d bytes, %v", data, len(text), err)
		}
	})
}

func FuzzNormalForm(f *testing.F) {
	f.Add([]byte(`[true, {"a": -0.0}, 1e23, 0.1, 1e999, "\u00e9"]`))
	f.Fuzz(func(t *testing.T, value []byte) {
		if !jsontext.Value(value).IsValid() {
			return
		}
		returns := returnTypeOf([]jobs.Case{{Expected: value}})
		once, err := returns.normalForm(value)
		if err != nil {
			t.Fatal(err)
		}
		if twice, err := returns.normalForm(once); err != nil || !bytes.Equal(once, twice) {
			t.Errorf("%s became %s, then %s, %v", value, once, twice, err)
		}
	})
}

func FuzzRecords(f *testing.F) {
	f.Add([]byte(addProblem))
	f.Add([]byte(`{"question_id": "T/1", "code_list": ["a"], "output_list": [1], "metadata": "{\"func_name\": \"f\"}", "public_test_cases": [{"output": "1"}]}`))
	f.Add([]byte(`{"task_id": "T/1", "language": "java", "prompt": "public int f() {", "test": "x", "completion": "}"}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if !jsontext.Value(data).IsValid() || jsontext.Value(data).Kind() != '{' {
			return
		}
		if p, err := ParseProblem(data, 0, Options{Predict: PredictOutput, References: true}, anyProblem); err == nil {
			if _, err := json.Marshal(p.Prepare(&Sample{Code: "x"}, Options{}).Job); err != nil {
				t.Errorf("the job of %s: %v", data, err)
			}
		}
		samples, _ := ParseSamples(data, 0)
		for _, sample := range samples {
			line, err := sample.RecordWith(jsontext.Value(`{"result":"passed"}`), []string{"result"})
			if err != nil || !jsontext.Value(line).IsValid() {
				t.Errorf("%s has the result %s, %v", data, line, err)
			}
		}
	})
}
