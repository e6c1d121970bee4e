package eval

import (
	"bytes"
	"cmp"
	"compress/zlib"
	_ "embed"
	"encoding/base64"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/kiln/jobs"
)

// liveCodeBenchSeconds is that harness's limit for each test.
const liveCodeBenchSeconds = 6

type liveTest struct {
	Input  string `json:"input"`
	Output string `json:"output"`
	Type   string `json:"testtype"`
}

// liveTests counts its tests before it decodes them, since a decoded test takes far more memory than the two bytes of {}.
type liveTests []liveTest

func (l *liveTests) UnmarshalJSON(data []byte) error {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(data))
	if token, err := decoder.ReadToken(); err == nil && token.Kind() == '[' {
		for count := 0; decoder.PeekKind() != ']'; count++ {
			if err := decoder.SkipValue(); err != nil {
				break // decode reports it.
			}
			if count == jobs.MaxCases {
				return fmt.Errorf("has more than the maximum of %d tests", jobs.MaxCases)
			}
		}
	}
	return decode(data, (*[]liveTest)(l))
}

// liveCodeBench is a record of LiveCodeBench, whose problems either read stdin or name a function to call.
type liveCodeBench struct {
	canonical                   // The set has none, but copies for training may.
	PublicTests  jsontext.Value `json:"public_test_cases"`
	PrivateTests jsontext.Value `json:"private_test_cases"`
	Metadata     jsontext.Value `json:"metadata"`
}

func (r *liveCodeBench) read(p *Problem, options Options) ([]byte, error) {
	limit := cmp.Or(options.MaxUnpackedBytes, defaultMaxUnpackedBytes)
	var metadata struct {
		Function string `json:"func_name"`
	}
	if err := decodeNested(r.Metadata, &metadata, limit); err != nil {
		return nil, fmt.Errorf("metadata: %w", err)
	}
	public, err := liveCases("public", r.PublicTests, metadata.Function, limit)
	if err != nil {
		return nil, err
	}
	private, err := liveCases("private", r.PrivateTests, metadata.Function, limit)
	if err != nil {
		return nil, err
	}
	cases := slices.Concat(public, private)
	var returns returnType
	if metadata.Function != "" {
		returns = returnTypeOf(cases)
		for i := range cases {
			cases[i].Expected, err = returns.normalForm(cases[i].Expected)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", cases[i].Name, err)
			}
		}
	}
	blob, limits, err := encodeCases(cases)
	p.entryPoint, p.readsStdin, p.cpuSeconds = metadata.Function, metadata.Function == "", liveCodeBenchSeconds
	p.job = func(program, testsBlob string) jobs.Job {
		job := casesJob("", testsBlob, limits)
		job.CaseProcess = jobs.CaseProcessShared
		prelude := livePrelude
		if metadata.Function == "" {
			job.Compare = jobs.CompareDecimalLines
		} else {
			job.EntryPoint = liveEntryPoint
			prelude += returns.wrapper(metadata.Function, strings.Contains(program, "class Solution"))
		}
		job.Code = jobs.Text(withPrelude(prelude, program))
		return job
	}
	return blob, err
}

// livePrelude gives a sample the names that the harness does. Where two modules
// have the same name, the later wins, so the order is the harness's too.
var livePrelude = func() string {
	modules := strings.Fields("string re datetime collections heapq bisect copy math random statistics itertools functools operator io sys json")
	var prelude strings.Builder
	for _, module := range append(modules, "builtins", "typing") {
		prelude.WriteString("from " + module + " import *; ")
	}
	return prelude.String() + "import " + strings.Join(modules, ", ") +
		"; sys.setrecursionlimit(50000); sys.set_int_max_str_digits(50000); exec(" + strconv.Quote(deepRecursion) + ", {})\n"
}()

//go:embed deep_recursion.py
var deepRecursion string

func liveCases(kind string, field jsontext.Value, function string, limit int64) ([]jobs.Case, error) {
	var tests liveTests
	if err := decodeNested(field, &tests, limit); err != nil {
		return nil, fmt.Errorf("%s_test_cases: %w", kind, err)
	}
	cases := make([]jobs.Case, len(tests))
	for i, test := range tests {
		var err error
		cases[i], err = test.asCase(function)
		if err != nil {
			return nil, fmt.Errorf("%s_test_cases[%d]: %w", kind, i, err)
		}
		cases[i].Name = fmt.Sprintf("%s test %d", kind, i+1)
	}
	return cases, nil
}

func (t liveTest) asCase(function string) (jobs.Case, error) {
	switch {
	case function == "" && t.Type == "functional":
		return jobs.Case{}, errors.New("it calls a function, but metadata has no func_name")
	case function == "":
		return jobs.Case{Stdin: jobs.Text(t.Input), ExpectedStdout: jobs.Text(t.Output)}, nil
	case !jsontext.Value(t.Output).IsValid():
		return jobs.Case{}, errors.New("its output is not a JSON value")
	}
	c := jobs.Case{Call: []stdjson.RawMessage{}, Expected: []byte(t.Output)}
	for line := range strings.Lines(strings.TrimSpace(t.Input)) {
		if !jsontext.Value(line).IsValid() {
			return jobs.Case{}, errors.New("its input does not have one JSON value on each line")
		}
		if c.Call = append(c.Call, []byte(line)); len(c.Call) > maxArguments {
			return jobs.Case{}, errTooManyArguments
		}
	}
	return c, nil
}

// decodeNested reads a field that has a value, or its JSON in a string, or
// that string pickled, compressed and in base64.
func decodeNested(field jsontext.Value, v any, limit int64) error {
	if field.Kind() == '"' {
		var text string
		if err := json.Unmarshal(field, &text); err != nil {
			return err
		}
		field = bytes.TrimSpace([]byte(text))
		if len(field) > 0 && field.Kind() != '[' && field.Kind() != '{' {
			var err error
			field, err = unpack(field, limit)
			if err != nil {
				return err
			}
		}
	}
	if absent(field) {
		return nil
	}
	return decode(field, v)
}

const defaultMaxUnpackedBytes = 1 << 30

// unpack reads the data twice. It first only counts, so that too much is refused before any is in memory.
func unpack(encoded []byte, limit int64) ([]byte, error) {
	size, err := inflate(io.Discard, encoded, limit+1)
	if err != nil {
		return nil, fmt.Errorf("is neither JSON nor zlib data in base64: %w", err)
	}
	if size > limit {
		return nil, fmt.Errorf("unpacks to more than %d MiB", limit>>20)
	}
	data := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
	if _, err := inflate(data, encoded, size); err != nil {
		return nil, err
	}
	if bytes.HasPrefix(data.Bytes(), []byte("[")) {
		return data.Bytes(), nil
	}
	return pickledString(data.Bytes())
}

func inflate(w io.Writer, encoded []byte, most int64) (int64, error) {
	stream, err := zlib.NewReader(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(encoded)))
	if err != nil {
		return 0, err
	}
	return io.Copy(w, io.LimitReader(stream, most))
}
