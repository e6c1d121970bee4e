package jobs_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"example.com/kiln/jobs"
)

func rules(t testing.TB) jobs.Rules {
	t.Helper()
	languages, err := jobs.LoadLanguages("")
	if err != nil {
		t.Fatal(err)
	}
	return jobs.Rules{Languages: languages, Floor: jobs.IsolationGVisor}
}

func resolve(rules jobs.Rules, text string) (jobs.Job, error) {
	job, err := jobs.Parse([]byte(text))
	if err != nil {
		return job, err
	}
	return rules.Resolve(job)
}

const python = `{"language": "python", "code": "", `

// refusals maps a job to the start of its error, then "…", then a later part of it.
var refusals = map[string]string{
	`{"language": "python", "code": "`:                                         "code: is not valid JSON…ends too early",
	`{"language": "python", "code": ""} x`:                                     "is not valid JSON…",
	"\xff\xfe{\x00}\x00":                                                       "is not valid JSON…UTF-16",
	`[]`:                                                                       "must be an object…",
	`null`:                                                                     "must be an object…",
	`{}`:                                                                       "code: is missing…",
	`{"code": ""}`:                                                             "language: is missing…python",
	`{"language": "pyton", "code": ""}`:                                        `language: unknown…did you mean "python"`,
	`{"Language": "python", "code": ""}`:                                       `Language: unknown field…"language"`,
	`{"command": "ls -l"}`:                                                     "command: must be a list of strings…",
	`{"command": []}`:                                                          "command: must start with a program…",
	python + `"code": "again"}`:                                                "code: is given twice…",
	python + `"command": ["ls"]}`:                                              "command: cannot go with code…",
	python + `"expected": "1"}`:                                                `expected: unknown field…"expected_stdout"`,
	python + `"memory_mb": 1}`:                                                 `memory_mb: unknown field…"limits.memory_mb"`,
	python + `"limits": {"memory": 1}}`:                                        `limits.memory: unknown field…"memory_mb"`,
	python + `"limits": {"memory_mb": 999999}}`:                                "limits.memory_mb: 999999 is above…16384",
	python + `"limits": {"memory_mb": 1e30}}`:                                  "limits.memory_mb: …above",
	python + `"limits": {"memory_mb": 1}}`:                                     "limits.memory_mb: 1 is below…16",
	python + `"limits": {"pids": 1.5}}`:                                        "limits.pids: must be a whole number…",
	python + `"limits": {"wall_seconds": 0}}`:                                  "limits.wall_seconds: must be a number above 0…",
	python + `"limits": {"wall_seconds": "5"}}`:                                "limits.wall_seconds: must be a number…without quotes",
	python + `"stdin": 5}`:                                                     "stdin: must be a string…base64",
	python + `"stdin": {"base64": "%"}}`:                                       "stdin: is not valid base64…",
	python + `"stdin": {"blob": "sha256:x"}}`:                                  "stdin: a blob is named…",
	python + `"limits": {"pids": 1e999999}}`:                                   "limits.pids: is above every maximum…",
	python + "\"stdin\": \"\xff\"}":                                            "stdin: is not Unicode text…",
	python + `"args": ["a", null]}`:                                            "args[1]: is null…",
	python + `"cases": [null]}`:                                                "cases[0]: is null…",
	python + `"cases": [{}, {"args": [null]}]}`:                                "cases[1].args[0]: is null…",
	python + `"setup": {"commands": [["a", null]]}}`:                           "setup.commands[0][1]: is null…",
	python + `"setup": {"commands": [null]}}`:                                  "setup.commands[0]: is null…",
	python + `"args": ["a", 1]}`:                                               "args[1]: must be a string…",
	python + `"args": ["\u0000"]}`:                                             "args[0]: cannot hold a NUL…",
	python + `"env": {"A=B": ""}}`:                                             `env["A=B"]: …name`,
	python + `"metadata": []}`:                                                 "metadata: must be an object…",
	python + `"files": {"../x": ""}}`:                                          `files["../x"]: the path leaves…`,
	python + `"files": {"a/../../x": ""}}`:                                     `files["a/../../x"]: the path leaves…`,
	python + `"files": {"/etc/x": ""}}`:                                        `files["/etc/x"]: "/etc" is read-only…relative`,
	python + `"files": {"/work": ""}}`:                                         `files["/work"]: the path must name a file…`,
	python + `"files": {"/work/a": "", "a": ""}}`:                              `files.a: names "a" a second time…`,
	python + `"files": {"/proc/x": ""}, "writable": ["/"]}`:                    `files["/proc/x"]: cannot lie in /proc…`,
	python + `"junit": "/**/report.xml"}`:                                      "junit: would search the whole sandbox…",
	python + `"collect": ["/tmp/../proc/*"]}`:                                  "collect[0]: cannot lie in /proc…",
	python + `"setup": {"commands": [["a"]], "env": {"=": ""}}}`:               `setup.env["="]: …`,
	python + `"user": "a b"}`:                                                  `user: "a b" is not a user…`,
	python + `"user": "4294967295"}`:                                           "user: a uid must be below…",
	python + `"user": "root", "gpus": 1}`:                                      "user: cannot go with gpus…",
	python + `"files": {"0": 0}}`:                                              `files["0"]: must be a string…`,
	python + `"files": {"a": "", "./a": ""}}`:                                  "files.a: …second time",
	python + `"files": {"a": "", "a/b": ""}}`:                                  `files["a/b"]: lies beneath…`,
	python + `"files": {"main.py": ""}}`:                                       `files["main.py"]: is where code goes…`,
	python + `"collect": ["../*"]}`:                                            "collect[0]: the path leaves…",
	python + `"collect": ["[a"]}`:                                              "collect[0]: …not a glob",
	python + `"workdir": "/testbed"}`:                                          "workdir: …add it to writable",
	python + `"writable": ["/home"]}`:                                          "writable[0]: would cover…",
	python + `"writable": ["/proc/sys"]}`:                                      "writable[0]: cannot lie in /proc…",
	python + `"cases": []}`:                                                    "cases: is empty…",
	python + `"cases": [{}, {"stdn": ""}]}`:                                    `cases[1].stdn: unknown field…"stdin"`,
	python + `"cases": [{"call": []}]}`:                                        "cases[0]: …entry_point",
	python + `"cases": [{}], "entry_point": "f"}`:                              "cases[0].call: is missing…",
	python + `"cases": [{}], "entry_point": "f\"); x"}`:                        "entry_point: must name a function…",
	python + `"case_process": "share"}`:                                        `case_process: …"shared"`,
	`{"language": "cpp", "code": "", "cases": [{}], "case_process": "shared"}`: "case_process: cannot be shared with cpp…",
	`{"command": ["cat"], "cases": [{}], "case_process": "shared"}`:            "case_process: …not command",
	python + `"compare": "exact", "tolerance": 1}`:                             "tolerance: …cannot go with",
	python + `"priority": "urgent"}`:                                           `priority: …"high"`,
	python + `"gpus": 1}`:                                                      "gpus: only the docker backend…",
	python + `"webhook": {"url": "file:///x"}}`:                                "webhook.url: …http",
	python + `"checker": {"language": "x"}}`:                                   "checker.language: unknown…",
	python + "\"\\u001b[2J\": 1}":                                              `["\x1b[2J"]: unknown field…`,
}

func TestBadJobsAreRefusedWithTheFieldAndTheFix(t *testing.T) {
	rules := rules(t)
	for text, want := range refusals {
		start, later, _ := strings.Cut(want, "…")
		_, err := resolve(rules, text)
		if _, typed := errors.AsType[*jobs.FieldError](err); !typed || !strings.HasPrefix(err.Error(), start) || !strings.Contains(err.Error(), later) {
			t.Errorf("%s\n got: %v\nwant: %s", text, err, want)
		}
	}
}

func TestResolveFillsInWhatAWorkerNeeds(t *testing.T) {
	rules := rules(t)
	rules.Maximums.MemoryMB = 512
	job, err := resolve(rules, `{"language": "PY", "code": "", "isolation": "docker", "files": {"./a//b": "x"},
		"writable": ["/opt/a/b", "/opt/a/", "/tmp"], "limits": {"wall_seconds": 700, "cpus": 2, "pids": 8.0}}`)
	if err != nil {
		t.Fatal(err)
	}
	want := jobs.Limits{
		WallSeconds: 700, CPUSeconds: 1400, CompileSeconds: 60, SetupSeconds: 600, TotalSeconds: 700, CPUs: 2,
		MemoryMB: 512, DiskMB: 500, Pids: 8, OutputBytes: 8 << 20, TotalOutputBytes: 64 << 20,
	}
	if job.Limits != want || job.Language != "python" || job.Image != "base" || job.Isolation != jobs.IsolationGVisor ||
		string(job.Files["a/b"].Data) != "x" || !reflect.DeepEqual(job.Writable, []string{"/opt/a"}) {
		t.Errorf("resolved to %+v", job)
	}
}

func TestNullIsAbsent(t *testing.T) {
	var fields []string
	for field := range reflect.TypeFor[jobs.Job]().Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		fields = append(fields, `"`+name+`": null`)
	}
	if job, err := jobs.Parse([]byte("{" + strings.Join(fields, ",") + "}")); err != nil || !reflect.DeepEqual(job, jobs.Job{}) {
		t.Errorf("got %+v, %v", job, err)
	}
}

func TestNullIsAbsentInAMapAndAValueInTheCallersOwn(t *testing.T) {
	job, err := jobs.Parse([]byte(`{"env": {"a": null, "b": "null"}, "secrets": {"a": null}, "files": {"a/b": null, "base64": {"base64": "", "blob": null}},
		"setup": {"secrets": {"a": null}}, "metadata": {"a": [null]}, "cases": [{"call": [null], "expected": [null], "stdin": null}]}`))
	if err != nil || len(job.Env) != 1 || len(job.Files) != 1 || len(job.Secrets)+len(job.Setup.Secrets) != 0 || string(job.Cases.List[0].Call[0]) != "null" {
		t.Errorf("got %+v, %v", job, err)
	}
}

func TestNullInABlobOfCasesIsAsInAJob(t *testing.T) {
	cases, err := jobs.ParseCases([]byte(`{"call": [null, [null], {"a": null}], "expected": null, "args": null}`))
	if err != nil || len(cases[0].Call) != 3 || string(cases[0].Call[2]) != `{"a": null}` || string(cases[0].Expected) != "null" {
		t.Errorf("got %+v, %v", cases, err)
	}
	if _, err := jobs.ParseCases([]byte("{}\n" + `{"args": ["a", null]}`)); err == nil || !strings.HasPrefix(err.Error(), "cases[1].args[1]: is null") {
		t.Errorf("got %v", err)
	}
}

func TestABlobOfCasesMayStartWithAByteOrderMark(t *testing.T) {
	if cases, err := jobs.ParseCases([]byte("\ufeff" + `{"name": "é"}`)); err != nil || len(cases) != 1 || cases[0].Name != "é" {
		t.Errorf("got %+v, %v", cases, err)
	}
	if _, err := jobs.ParseCases([]byte("\ufeff{\"name\": \"\xe9\"}")); err == nil || !strings.Contains(err.Error(), "is not Unicode text") {
		t.Errorf("bytes that are not UTF-8 gave %v", err)
	}
}

func TestDefaults(t *testing.T) {
	parse := func(text string) jobs.Job {
		job, err := jobs.Parse([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		return job
	}
	const text = `{"language": "bash", "code": "d", "stdin": "d", "fail_fast": true, "env": {"A": "d", "B": "d"}, "limits": {"pids": 1, "cpus": 1}}`
	defaults := parse(text)
	got := parse(`{"command": ["j"], "fail_fast": false, "env": {"B": "j"}, "limits": {"cpus": 2}}`).Over(defaults)
	want := parse(`{"language": "bash", "command": ["j"], "stdin": "d", "fail_fast": false, "env": {"A": "d", "B": "j"}, "limits": {"pids": 1, "cpus": 2}}`)
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
	for _, content := range got.Contents() {
		*content = jobs.Content{Blob: "moved"}
	}
	if !reflect.DeepEqual(defaults, parse(text)) {
		t.Error("rewriting a job changed the defaults")
	}
}

func TestResultsShowTheirOutcomeOnlyOnceDone(t *testing.T) {
	result := jobs.Result{Progress: jobs.Progress{ID: "j", State: jobs.StateQueued}}
	if text, _ := json.Marshal(result); string(text) != `{"id":"j","state":"queued"}` {
		t.Errorf("queued: %s", text)
	}
	result.State = jobs.StateDone
	result.SetOutput([]byte("a\x00\xff"), nil)
	text, err := json.Marshal(result)
	var back jobs.Result
	err = errors.Join(err, json.Unmarshal(text, &back))
	if err != nil || string(back.StdoutBytes()) != "a\x00\xff" || !bytes.Contains(text, []byte(`"stderr":""`)) {
		t.Errorf("done: %s (%v)", text, err)
	}
}

// FuzzParse checks that a refusal is safe text, and that an accepted job survives being stored.
func FuzzParse(f *testing.F) {
	for text := range refusals {
		f.Add(text)
	}
	f.Add(python + `"stdin": {"base64": "/w=="}, "entry_point": "f", "cases": [{"call": [1e400, {}], "expected": null}], "metadata": {"a": 1}}`)
	f.Add(`{"command": ["a"], "setup": {"commands": [["b"]], "inputs": []}, "files": {"a/b": ""}, "limits": {"cpus": 0.5}}`)
	f.Add(python + `"cases": {"blob": "sha256:` + strings.Repeat("0", 64) + `", "base64": null}, "network": {"allow": null}, "env": {"a": null}}`)
	rules := rules(f)
	f.Fuzz(func(t *testing.T, text string) {
		job, err := resolve(rules, text)
		if err != nil {
			if _, typed := errors.AsType[*jobs.FieldError](err); !typed || !utf8.ValidString(err.Error()) || strings.ContainsAny(err.Error(), "\x00\x1b\n") {
				t.Fatalf("refused with %q", err)
			}
			return
		}
		stored, err := json.Marshal(job)
		if err != nil {
			t.Fatal(err)
		}
		again, err := resolve(rules, string(stored))
		if restored, _ := json.Marshal(again); err != nil || !bytes.Equal(restored, stored) {
			t.Fatalf("%s came back as %s (%v)", stored, restored, err)
		}
	})
}
