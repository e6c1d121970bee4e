package eval

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"example.com/kiln/jobs"
)

// codeContests is a record of CodeContests, or of SandboxFusion's copy, which has only Test.
type codeContests struct {
	Public    jsontext.Value `json:"public_tests"`
	Private   jsontext.Value `json:"private_tests"`
	Generated jsontext.Value `json:"generated_tests"`
	Test      jsontext.Value `json:"test"`
	TimeLimit struct {
		Seconds float64 `json:"seconds"`
		Nanos   float64 `json:"nanos"`
	} `json:"time_limit"`
	MemoryBytes float64        `json:"memory_limit_bytes"`
	Solutions   jsontext.Value `json:"solutions"`
}

// That harness's limit for a problem with none, and its tolerance.
const codeContestsSeconds, codeContestsTolerance = 10, 1e-5

func hasStdinTests(r record) bool {
	test := cmp.Or(r.text("test"), string(r["test"]))
	return strings.HasPrefix(test, "[") && strings.Contains(test, `"stdin"`)
}

func (r *codeContests) read(p *Problem, _ Options) ([]byte, error) {
	var cases []jobs.Case
	for _, part := range []struct {
		field string
		value jsontext.Value
	}{{"public_tests", r.Public}, {"private_tests", r.Private}, {"generated_tests", r.Generated}, {"test", r.Test}} {
		rows, err := rowsOf(part.value)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", part.field, err)
		}
		for i, row := range rows {
			input, hasInput := streamOf(row["input"], "stdin")
			output, hasOutput := streamOf(row["output"], "stdout")
			if !hasInput || !hasOutput {
				return nil, fmt.Errorf("%s: test %d needs an input and an output, as text", part.field, i+1)
			}
			name := fmt.Sprint(strings.ReplaceAll(strings.TrimSuffix(part.field, "s"), "_", " "), " ", i+1)
			cases = append(cases, jobs.Case{Name: name, Stdin: jobs.Text(input), ExpectedStdout: jobs.Text(output)})
		}
	}
	blob, limits, err := encodeCases(cases)
	limits.MemoryMB = contestMemory(r.MemoryBytes / (1 << 20))
	p.anyLanguage, p.readsStdin = true, true
	p.cpuSeconds = jobs.Amount(cmp.Or(r.TimeLimit.Seconds+r.TimeLimit.Nanos/1e9, codeContestsSeconds))
	p.job = func(program, testsBlob string) jobs.Job {
		job := casesJob(program, testsBlob, limits)
		job.IgnoreCase, job.Tolerance, job.ToleranceKind = true, new(codeContestsTolerance), jobs.ToleranceAbsolute
		return job
	}
	return blob, err
}

// contestMemory keeps a problem's limit within what lets any language start, and what a server allows by default. Zero stays.
func contestMemory(mebibytes float64) jobs.Count {
	const least, most = 64, 2048
	if mebibytes <= 0 {
		return 0
	}
	return jobs.Count(min(max(mebibytes, least), most))
}

// rowsOf reads a list of objects, or an object of lists, which is how Hugging Face keeps one.
func rowsOf(field jsontext.Value) (rows []record, err error) {
	var value jsontext.Value
	if err := decodeInText(field, &value); err != nil || absent(value) {
		return nil, err
	}
	if value.Kind() == '[' {
		err = decode(value, &rows)
		return rows, err
	}
	var columns map[string][]jsontext.Value
	err = decode(value, &columns)
	for name, column := range columns {
		if err := checkTestCount(len(column)); err != nil {
			return nil, err
		}
		for i, value := range column {
			if i == len(rows) {
				rows = append(rows, record{})
			}
			rows[i][name] = value
		}
	}
	return rows, err
}

// streamOf reads a text, or the one with that name in an object.
func streamOf(value jsontext.Value, name string) (text string, ok bool) {
	var streams record
	if value.Kind() == '{' && decode(value, &streams) == nil {
		value = streams[name]
	}
	ok = value.Kind() == '"' && decode(value, &text) == nil
	return text, ok
}

// contestLanguages has the set's names and numbers.
var contestLanguages = map[string]string{"1": "python2", `"PYTHON"`: "python2", "2": "cpp", `"CPP"`: "cpp", "3": "python", `"PYTHON3"`: "python", "4": "java", `"JAVA"`: "java"}

func (r *codeContests) references() (samples []Sample, err error) {
	rows, err := rowsOf(r.Solutions)
	if err != nil {
		return nil, fmt.Errorf("solutions: %w", err)
	}
	for _, row := range rows {
		if language := contestLanguages[string(row["language"])]; language != "" {
			samples = append(samples, Sample{Code: row.text("solution"), whole: true, language: language})
		}
	}
	return samples, nil
}
