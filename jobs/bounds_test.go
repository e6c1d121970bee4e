package jobs_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"example.com/kiln/internal/costtest"
	"example.com/kiln/jobs"
)

func repeated(entry string, count int) string { return strings.Repeat(entry+",", count-1) + entry }

// keyed returns count members with distinct names.
func keyed(value string, count int) string {
	var text []byte
	for i := range count {
		text = fmt.Appendf(text, `"%x":%s,`, i, value)
	}
	return string(text[:len(text)-1])
}

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

func TestTooManyEntriesAreRefusedBeforeTheyAreBuilt(t *testing.T) {
	for _, c := range []struct{ job, want string }{
		{`"cases":[` + repeated("{}", 1<<20) + "]", "cases: has more than the maximum of 10000"},
		{`"c\u0061ses":[` + repeated("{}", 10_001) + "]", "cases: has more than the maximum of 10000"},
		{`"args":[` + repeated(`""`, 300_000) + "]", "args: has more than the maximum of 262144"},
		{`"command":[` + repeated(`null`, 300_000) + "]", "command: has more than the maximum of 262144"},
		{`"remove":[` + repeated(`""`, 200_001) + "]", "remove: has more than the maximum of 200000"},
		{`"must_pass":[` + repeated(`""`, 200_001) + "]", "must_pass: has more than the maximum of 200000"},
		{`"collect":[` + repeated(`""`, 9999) + "]", "collect: has more than the maximum of 256"},
		{`"writable":[` + repeated(`""`, 9999) + "]", "writable: has more than the maximum of 16"},
		{`"network":{"allow":[` + repeated(`""`, 9999) + "]}", "network.allow: has more than the maximum of 256"},
		{`"setup":{"commands":[` + repeated(`[]`, 9999) + "]}", "setup.commands: has more than the maximum of 1000"},
		{`"setup":{"commands":[[` + repeated(`""`, 300_000) + "]]}", "setup.commands[0]: has more than the maximum of 262144"},
		{`"setup":{"inputs":[` + repeated(`""`, 9999) + "]}", "setup.inputs: has more than the maximum of 256"},
		{`"files":{` + keyed(`""`, 200_001) + "}", "files: has more than the maximum of 200000"},
		{`"env":{` + keyed(`""`, 90_000) + "}", "env: has more than the maximum of 87381"},
		{`"setup":{"secrets":{` + keyed(`null`, 90_000) + "}}", "setup.secrets: has more than the maximum of 87381"},
		{`"metadata":{` + keyed("0", 90_000) + "}", "metadata: is longer than the maximum of 65536"},
		{`"cases":[{},{"call":[` + repeated("0", 10_001) + "]}]", "cases[1].call: has more than the maximum of 10000"},
		{`"cases":[` + repeated(`{"call":[`+repeated("0", 9999)+"]}", 101) + "]", "cases: takes the job's lists and maps past the maximum of 1000000"},
		{`"cases":[{"expected":{` + repeated(`"":0`, 1_000_001) + "}}]", "cases[0].expected: has an object with more than the maximum of 1000000"},
		{`"files":{"a":{` + repeated(`"":0`, 1_000_001) + "}}", "files.a: has an object with more"},
	} {
		data := []byte("{" + c.job + "}")
		costtest.Within(t, 4*costtest.MiB, func() {
			if _, err := jobs.Parse(data); err == nil || !strings.HasPrefix(err.Error(), c.want) {
				t.Errorf("got %v, want %s", err, c.want)
			}
		})
	}
}

func TestDecodingCostsInProportion(t *testing.T) {
	for name, job := range map[string]func(size int) string{
		"cases":        func(size int) string { return `"cases":[` + repeated(`{"args":["a"],"stdin":null}`, size/20) + "]" },
		"files":        func(size int) string { return `"files":{` + keyed(`""`, size) + "}" },
		"a long name":  func(size int) string { return `"` + strings.Repeat("x", 20*size) + `":1` },
		"unknown":      func(size int) string { return keyed("0", size) },
		"repeated":     func(size int) string { return repeated(`"name":""`, size) },
		"a long limit": func(size int) string { return `"limits":{"pids":` + strings.Repeat("1", 20*size) + "}" },
	} {
		t.Run(name, func(t *testing.T) {
			costtest.Linear(t, 10_000, 4*costtest.MiB, func(size int) func() {
				data := []byte("{" + job(size) + "}")
				return func() {
					if _, err := jobs.Parse(data); err != nil && len(err.Error()) > 300 {
						t.Errorf("the refusal has %d bytes", len(err.Error()))
					}
				}
			})
		})
	}
}

func TestValuesMayNestToMaxDepth(t *testing.T) {
	rules := rules(t)
	for field, job := range map[string]func(depth int) string{
		"metadata":         func(depth int) string { return `"metadata":{"a":` + nested(depth-1) + "}}" },
		"cases[0].call[1]": func(depth int) string { return `"entry_point":"f","cases":[{"call":[0,` + nested(depth) + "]}]}" },
		"cases[0].expected": func(depth int) string {
			return `"entry_point":"f","cases":[{"call":[],"expected":` + nested(depth) + "}]}"
		},
	} {
		if _, err := resolve(rules, python+job(jobs.MaxDepth)); err != nil {
			t.Errorf("%s at the limit: %v", field, err)
		}
		for _, depth := range []int{jobs.MaxDepth + 1, 9998, 1_000_000} {
			if _, err := resolve(rules, python+job(depth)); fmt.Sprint(err) != field+": is nested deeper than the maximum of 256 levels" {
				t.Errorf("%s at %d: %.200v", field, depth, err)
			}
		}
	}
	built := jobs.Job{Command: []string{"true"}, Metadata: json.RawMessage(`{"a":` + nested(jobs.MaxDepth) + "}")}
	if _, err := rules.Resolve(built); err == nil {
		t.Error("deep metadata of a job built in Go is accepted")
	}
}

func TestDeepMetadataIsRefusedInLittleMemory(t *testing.T) {
	costtest.Linear(t, 9998, 2*costtest.MiB, func(depth int) func() {
		data := []byte(`{"metadata":{"a":` + nested(depth) + "}}")
		return func() {
			if _, err := jobs.Parse(data); fmt.Sprint(err) != "metadata: is nested deeper than the maximum of 256 levels" {
				t.Errorf("at depth %d: %.200v", depth, err)
			}
		}
	})
}

func TestTheCasesOfAStoredJobAreReadAtAnyDepth(t *testing.T) {
	if _, err := jobs.ParseCases([]byte(`{"call":[` + nested(5000) + "]}")); err != nil {
		t.Error(err)
	}
}

func TestHalfACharacterIsReadAsAReplacement(t *testing.T) {
	for text, want := range map[string]string{
		`a\ud83d`: "a\ufffd", `\uDE00\uD83D`: "\ufffd\ufffd", `\ud83d\ud83d\ude00`: "\ufffd😀", `\\ud83d`: `\ud83d`, `\\\ud83d\n`: "\\\ufffd\n",
	} {
		sent := strings.ReplaceAll(`{"name":"@","code":"@","metadata":{"@":"@"},"cases":[{"expected_stdout":"@"}]}`, "@", text)
		data := []byte(sent)
		job, err := jobs.Parse(data)
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		var metadata map[string]string
		err = json.Unmarshal(job.Metadata, &metadata)
		if err != nil || job.Name != want || string(job.Code.Data) != want || metadata[want] != want || string(job.Cases.List[0].ExpectedStdout.Data) != want {
			t.Errorf("%s: got %+v, %v", text, job, err)
		}
		if string(data) != sent {
			t.Errorf("%s: the input was changed", text)
		}
	}
}

// FuzzDecodeString holds the reading of any escape to that of the standard library, which also replaces halves.
func FuzzDecodeString(f *testing.F) {
	f.Add(`\ud83d\ude00\ud83d\\ud800\udc00`)
	f.Fuzz(func(t *testing.T, text string) {
		data := []byte(`"` + strings.ToValidUTF8(text, "") + `"`)
		var want string
		if json.Unmarshal(data, &want) != nil {
			return
		}
		if job, err := jobs.Parse(fmt.Appendf(nil, `{"name":%s}`, data)); err != nil || job.Name != want {
			t.Errorf("got %q, %v; want %q", job.Name, err, want)
		}
	})
}
