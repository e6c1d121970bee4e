package jobs

import (
	stdjson "encoding/json"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// State says whether a job or a batch is queued, running or done.
type State string

// The states, in the order that they are passed.
const (
	StateQueued  State = "queued"
	StateRunning State = "running"
	StateDone    State = "done"
)

// Status is how a job ended. Later versions may add to these.
type Status string

// The statuses.
const (
	StatusOK             Status = "ok"
	StatusRuntimeError   Status = "runtime_error"
	StatusCompileError   Status = "compile_error"
	StatusCompileTimeout Status = "compile_timeout"
	StatusSetupError     Status = "setup_error"
	StatusTimeout        Status = "timeout"
	StatusMemoryLimit    Status = "memory_limit"
	StatusOutputLimit    Status = "output_limit"
	StatusSandboxCrash   Status = "sandbox_crash"
	StatusCheckerError   Status = "checker_error"
	StatusCancelled      Status = "cancelled"
	StatusInfraError     Status = "infra_error"
)

// Verdict says whether a job was right. It is empty if the job was not judged.
type Verdict string

// The verdicts.
const (
	VerdictPassed Verdict = "passed"
	VerdictFailed Verdict = "failed"
)

// Result is all that is known of a job. Its Outcome is zero, and left out of
// the JSON, until State is StateDone.
type Result struct {
	Progress
	Outcome
}

// Progress is the part of a result that exists from admission on.
type Progress struct {
	ID       string             `json:"id"`
	BatchID  string             `json:"batch_id,omitzero"`
	Name     string             `json:"name,omitzero"`
	Metadata stdjson.RawMessage `json:"metadata,omitzero"`
	State    State              `json:"state" enum:"queued,running,done"`
	// Waiting says why a queued job cannot start yet, when the reason is not just its turn.
	Waiting    string    `json:"waiting,omitzero"`
	Worker     string    `json:"worker,omitzero"`
	Attempts   int       `json:"attempts,omitzero"`
	CreatedAt  time.Time `json:"created_at,omitzero"`
	FinishedAt time.Time `json:"finished_at,omitzero"`
}

// Outcome is the part of a result that exists once the job is done.
type Outcome struct {
	Execution
	CompileOutput string `json:"compile_output" required:"false"`
	SetupOutput   string `json:"setup_output" required:"false"`

	Cases            []CaseResult  `json:"cases,omitzero"`
	CasesPassed      *int          `json:"cases_passed,omitzero"`
	CasesTotal       *int          `json:"cases_total,omitzero"`
	Score            *float64      `json:"score,omitzero" doc:"The sum of the groups' scores."`
	Groups           []GroupResult `json:"groups,omitzero"`
	Report           *Report       `json:"report,omitzero"`
	Artifacts        []Artifact    `json:"artifacts,omitzero"`
	ArtifactsLeftOut bool          `json:"artifacts_left_out,omitzero" doc:"Files that collect matches may be missing: past a limit, or with a sandbox that died."`
	TestsFailed      bool          `json:"tests_failed,omitzero" doc:"The job's tests, or some in its report, ran and failed."`
	File             *FileResult   `json:"file,omitzero"`
	Displays         []Display     `json:"displays,omitzero" doc:"The rich results of code in the language ipython, in order."`

	Backend string `json:"backend,omitzero"`
	Image   string `json:"image,omitzero" doc:"The image's name and digest."`
}

// Execution is how one run of a program went: the whole job's, or one case's.
type Execution struct {
	Status   Status    `json:"status" required:"false"`
	Verdict  Verdict   `json:"verdict,omitzero" enum:"passed,failed"`
	Message  string    `json:"message,omitzero"`
	ExitCode *int      `json:"exit_code,omitzero"`
	Signal   string    `json:"signal,omitzero"`
	Mismatch *Mismatch `json:"mismatch,omitzero" doc:"Where stdout first differs from expected_stdout."`

	Stdout       string `json:"stdout" required:"false"`
	StdoutBase64 []byte `json:"stdout_base64,omitzero" doc:"The exact bytes, when they are not UTF-8."`
	Stderr       string `json:"stderr" required:"false"`
	StderrBase64 []byte `json:"stderr_base64,omitzero" doc:"The exact bytes, when they are not UTF-8."`
	Truncated    bool   `json:"truncated" required:"false"`

	Usage Usage `json:"usage" required:"false"`
}

// CaseResult is how one case went.
type CaseResult struct {
	Name string `json:"name"`
	Execution
	Returned stdjson.RawMessage `json:"returned,omitzero" doc:"What the entry point returned."`
}

// Usage is what a run took. Waiting, starting and compiling are no part of WallMS or CPUMS.
type Usage struct {
	QueueMS         int64 `json:"queue_ms"`
	StartMS         int64 `json:"start_ms"`
	CompileMS       int64 `json:"compile_ms,omitzero"`
	SetupMS         int64 `json:"setup_ms,omitzero"`
	WallMS          int64 `json:"wall_ms"`
	CPUMS           int64 `json:"cpu_ms"`
	PeakMemoryBytes int64 `json:"peak_memory_bytes"`
}

// Report is what a job's JUnit files say.
type Report struct {
	Passed  int          `json:"passed"`
	Failed  int          `json:"failed"`
	Skipped int          `json:"skipped"`
	Tests   []TestResult `json:"tests"`
}

// TestResult is one test of a report.
type TestResult struct {
	ID        string  `json:"id"`
	Name      string  `json:"name"`
	Classname string  `json:"classname"`
	File      string  `json:"file"`
	Outcome   string  `json:"outcome" enum:"passed,failed,skipped"`
	Seconds   float64 `json:"seconds"`
	Message   string  `json:"message"`
}

// Artifact describes a collected file.
type Artifact struct {
	Path   string `json:"path"`
	Size   int64  `json:"size"`
	SHA256 string `json:"sha256" doc:"In hex."`
}

// MarshalJSON leaves out the outcome of a job that has none yet.
func (r Result) MarshalJSON() ([]byte, error) {
	// Text that is not UTF-8, or a returned object that repeats a name, must never keep a result from its owner.
	lenient := json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	if r.State != StateDone {
		return json.Marshal(r.Progress, lenient)
	}
	type fields Result
	return json.Marshal(fields(r), lenient)
}

// Good reports whether the status is ok and the verdict is not failed.
func (e *Execution) Good() bool { return e.Status == StatusOK && e.Verdict != VerdictFailed }

// SetOutput stores both streams as text. For a stream that is not UTF-8, it also stores the exact bytes.
func (e *Execution) SetOutput(stdout, stderr []byte) {
	e.Stdout, e.StdoutBase64 = textAndBytes(stdout)
	e.Stderr, e.StderrBase64 = textAndBytes(stderr)
}

// StdoutBytes returns exactly what the program wrote to stdout.
func (e *Execution) StdoutBytes() []byte { return exactBytes(e.Stdout, e.StdoutBase64) }

// StderrBytes returns exactly what the program wrote to stderr.
func (e *Execution) StderrBytes() []byte { return exactBytes(e.Stderr, e.StderrBase64) }

// AsText returns data as a string, with U+FFFD in place of each run of bytes that are not UTF-8.
func AsText(data []byte) string { return strings.ToValidUTF8(string(data), "\uFFFD") }

func textAndBytes(data []byte) (string, []byte) {
	if utf8.Valid(data) {
		return string(data), nil
	}
	return AsText(data), data
}

func exactBytes(text string, exact []byte) []byte {
	if exact != nil {
		return exact
	}
	return []byte(text)
}
