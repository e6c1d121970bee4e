package eval

import (
	"bytes"
	"compress/zlib"
	"encoding/base64"
	"go/parser"
	"go/token"
	"slices"
	"strings"
	"testing"

	"example.com/kiln/jobs"
	"example.com/kiln/jobs/records"
)

const (
	addProblem = `{"task_id": "T/1", "prompt": "def add(a, b):\n", "entry_point": "add", "test": "def check(f):\n    assert f(1, 2) == 3"}`
	addSample  = `{"task_id": "T/1", "completion": "    return a + b"}`
)

func anyProblem(*Problem) bool { return true }

// firstJob returns the job of a record's first sample, without what explains its failure, and the problem's tests.
func firstJob(t *testing.T, problemRecord, sampleRecord string) (jobs.Job, string) {
	t.Helper()
	var samples []Sample
	for record, err := range records.ReadPython(strings.NewReader(sampleRecord)) {
		if err != nil {
			t.Fatal(err)
		}
		samples, err = ParseSamples(record.Data, 0)
		if err != nil {
			t.Fatal(err)
		}
	}
	named := func(p *Problem) bool {
		return p.ID == samples[0].TaskID || slices.Contains(p.Aliases, samples[0].TaskID)
	}
	problem, err := ParseProblem([]byte(problemRecord), 0, Options{}, named)
	if err != nil || problem.Blobs == nil {
		t.Fatalf("the problem has no tests for the sample: %v", err)
	}
	job := problem.Prepare(&samples[0], Options{}).Job
	job.Code = jobs.Text(strings.TrimSuffix(string(job.Code.Data), explainAsserts))
	return job, string(problem.Blobs[0])
}

func TestFormats(t *testing.T) {
	for name, c := range map[string]struct{ problem, sample, language, code, tests string }{
		"a completion follows the prompt": {addProblem, addSample, "python", "def add(a, b):\n    return a + b\n", "== 3\ncheck(add)\n"},
		"a solution stands alone": {addProblem, `{"task_id": 1.0, "completion": "x", "solution": "from __future__ import annotations\nadd = max"}`,
			"python", "from __future__ import annotations\n" + leaveMain + "\nadd = max\n", "check(add)\n"},
		"as Python writes it": {addProblem, `{"task_id": "T/1", "logprob": -Infinity, "completion": "  '\ud83d'"}`, "python", "  '\ufffd'\n", "check(add)\n"},
		"null is absent":      {addProblem, `{"task_id": "T/1", "completion": "  pass", "solution": null}`, "python", "):\n  pass\n", "check(add)\n"},
		"MBPP": {`{"task_id": 2, "text": "Prose.", "test_setup_code": "x = Node()", "test_list": ["assert f(x)", "assert f(1)"]}`,
			`{"task_id": "2", "completion": "f = bool"}`, "python", leaveMain + "f = bool\n", "x = Node()\nassert f(x)\nassert f(1)\n"},
		"MBPP+": {`{"task_id": 2, "prompt": "Prose.", "test_imports": ["import math"], "test_list": ["assert f(1)"], "test": "full()"}`,
			`{"task_id": "Mbpp/2", "completion": "f = bool"}`, "python", leaveMain + "f = bool\n", "import math\n\nfull()\n"},
		"HumanEvalPack in Python": {`{"task_id": "Python/0", "prompt": "", "declaration": "", "entry_point": "f", "test": "def check(f): f()\ncheck(f)"}`,
			`{"task_id": "Python/0", "solution": "f = np.random.rand"}`, "python", "import numpy, numpy as np\nf = np.random.rand\n", "f()\ncheck(f)\n"},
		"HumanEvalPack in C++": {`{"task_id": "CPP/0", "prompt": "int f() {", "declaration": "", "test": "int main() {}"}`,
			`{"task_id": "CPP/0", "completion": "return 1; }\nint main () { f(); }"}`, "cpp", "using namespace std;\nint f() {return 1; }\n\n", "int main() {}"},
		"HumanEval-X in Rust": {`{"task_id": "Rust/0", "prompt": "/* fn */", "declaration": "fn f() {", "test": "mod tests {}"}`,
			`{"task_id": "Rust/0", "prompt": "/* fn */", "generation": "}"}`, "rust", "fn f() {/* fn */}\nfn main() {}\n", "mod tests {}"},
		"a second main in Rust": {`{"task_id": "Rust/0", "prompt": "fn main(){}\nfn f() {", "declaration": "", "test": "mod tests {}"}`,
			`{"task_id": "Rust/0", "completion": "}\nfn main() { f() }"}`, "rust", "fn main(){}\nfn f() {}\n\n", "mod tests {}"},
		"a Main in Java": {`{"task_id": "Java/0", "prompt": "", "declaration": "import a.*;\nclass S {", "test": "class Main {}"}`,
			`{"task_id": "Java/0", "solution": "package p;\nclass Main { Main m; }"}`, "java", "import a.*;\nclass MainOfTheSample { MainOfTheSample m; }\n", "class Main {}"},
		"HumanEvalPack in Rust": {`{"task_id": "Rust/0", "prompt": "", "declaration": "use a::B;\nuse c::D;\nfn f() {", "test": "mod tests {}"}`,
			`{"task_id": "Rust/0", "solution": "use a::B;\nfn f() {}"}`, "rust", "fn f() {}\nmod kiln_uses { pub use c::D; } use kiln_uses::*;\nfn main() {}\n", "mod tests {}"},
	} {
		job, tests := firstJob(t, c.problem, c.sample)
		if job.Language != c.language || !strings.HasSuffix(strings.Replace(string(job.Code.Data), resumeMain, "", 1), c.code) || !strings.HasSuffix(tests, c.tests) {
			t.Errorf("%s: %s\n%s\n%s", name, job.Language, job.Code.Data, tests)
		}
		if job.Tests.Blob != jobs.Digest([]byte(tests)) {
			t.Errorf("%s: the job does not name its tests' blob", name)
		}
	}
}

func TestLargeExpectedValuesRaiseTheLimits(t *testing.T) {
	for digits, want := range map[int]string{maxLiteralDigits: "", maxLiteralDigits + 1: "0"} {
		job, _ := firstJob(t, strings.Replace(addProblem, "== 3", "== "+strings.Repeat("7", digits), 1), addSample)
		if got := job.Env["PYTHONINTMAXSTRDIGITS"]; got != want {
			t.Errorf("with %d digits, the limit is %q", digits, got)
		}
	}
	for size, want := range map[int]jobs.Count{100: 0, 9 << 20: 18 << 20} {
		job, _ := firstJob(t, `{"question_id": "q", "public_test_cases": [{"output": "`+strings.Repeat("x", size)+`"}]}`, `{"question_id": "q", "code_list": [""]}`)
		if job.Limits.OutputBytes != want || job.Limits.CPUSeconds != liveCodeBenchSeconds {
			t.Errorf("for an answer of %d bytes: %+v", size, job.Limits)
		}
	}
}

func TestGoImports(t *testing.T) {
	const source = `import ("time"; "os"; "sort")
// Joins strings.
func F(bytes T) { bytes.Reset(); sort.Ints(nil); _ = math.Abs(rand.Float64()) }`
	file, err := parser.ParseFile(token.NewFileSet(), "", prepareGo(source, func(name string) bool { return name == "time" }), 0)
	if err != nil {
		t.Fatal(err)
	}
	var imports []string
	for _, spec := range file.Imports {
		imports = append(imports, strings.TrimPrefix(spec.Name.String(), "<nil>")+spec.Path.Value)
	}
	if want := []string{`"math"`, `"math/rand"`, `_"time"`, `"os"`, `"sort"`}; !slices.Equal(imports, want) {
		t.Errorf("imports %v, want %v", imports, want)
	}
}

func packed(pickle string) string {
	var data bytes.Buffer
	writer := zlib.NewWriter(&data)
	_, _ = writer.Write([]byte(pickle))
	_ = writer.Close()
	return base64.StdEncoding.EncodeToString(data.Bytes())
}

func TestPickledString(t *testing.T) {
	for pickle, want := range map[string]string{
		"X\x04\x00\x00\x00[é]q\x00.":                                   "[é]",
		"\x80\x03X\x04\x00\x00\x00[é]q\x00.":                           "[é]",
		"\x80\x04\x95\x08\x00\x00\x00\x00\x00\x00\x00\x8c\x04[é]\x94.": "[é]",
		"\x80\x04\x8d\x02\x00\x00\x00\x00\x00\x00\x00[]\x94.":          "[]",
		"\x80\x04\x8c\x08builtins\x94\x8c\x05print\x94\x93\x94)R\x94.": "",
		"\x80\x04\x8d\xff\xff\xff\xff\xff\xff\xff\xff[]\x94.":          "",
		"\x80\x04\x8c\x02[]\x94..":                                     "",
		"\x80\x04\x8c\x02[]":                                           "",
	} {
		if text, err := pickledString([]byte(pickle)); string(text) != want || (err == nil) != (want != "") {
			t.Errorf("%q: %q, %v", pickle, text, err)
		}
	}
}
