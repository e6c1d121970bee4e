// Package jobs defines kiln's data types: a [Job] to run, the [Result] that comes back, and the [Rules] that make
// a job valid. Their JSON is that of the HTTP API. Package client sends them to a server.
package jobs

import (
	"encoding/json"
	"iter"
	"slices"
)

// Job is one program to run, with its inputs, its limits and how to judge it.
type Job struct {
	Name     string          `json:"name,omitzero" doc:"The caller's label. It comes back in the result."`
	Metadata json.RawMessage `json:"metadata,omitzero" doc:"The caller's object. It comes back in the result."`

	Language string   `json:"language,omitzero" doc:"A name or alias from /v1/languages, in any letter case."`
	Code     *Content `json:"code,omitzero" doc:"The program's source."`
	Command  []string `json:"command,omitzero" doc:"An argv list, in place of code."`
	Image    string   `json:"image,omitzero" doc:"A registered image or an OCI reference, in place of the language's image."`
	Snapshot string   `json:"snapshot,omitzero" doc:"A snapshot to start from, in place of an image."`
	User     string   `json:"user,omitzero" doc:"Whom the job runs as: job (the default), root, or a name or uid of the image."`

	Files    map[string]Content `json:"files,omitzero" doc:"Files by their path in the working directory, or by an absolute path where the job may write."`
	Archive  *Content           `json:"archive,omitzero" doc:"A tar, tar.gz or zip, unpacked in the working directory before files."`
	Remove   []string           `json:"remove,omitzero" doc:"Paths of the archive to leave out."`
	Overlay  *Content           `json:"overlay,omitzero" doc:"A second archive, unpacked over the first: what has changed since that was uploaded."`
	Workdir  string             `json:"workdir,omitzero" doc:"The working directory, if not /work."`
	Writable []string           `json:"writable,omitzero" doc:"Directories of the image that the job may change. With /, it may change all of it, and its files are on disk and not in memory."`
	Setup    *Setup             `json:"setup,omitzero"`

	Stdin   *Content          `json:"stdin,omitzero"`
	Args    []string          `json:"args,omitzero"`
	Env     map[string]string `json:"env,omitzero"`
	Secrets map[string]string `json:"secrets,omitzero" doc:"Like env, but encrypted at rest and never returned."`

	ExpectedStdout *Content      `json:"expected_stdout,omitzero"`
	Tests          *Content      `json:"tests,omitzero" doc:"Test code. It passes only with proof that it ran to its end."`
	Cases          *Cases        `json:"cases,omitzero"`
	FailFast       *bool         `json:"fail_fast,omitzero" doc:"Stop at the first case that fails."`
	CaseProcess    CaseProcess   `json:"case_process,omitzero" enum:"fresh,shared" doc:"Whether each case has a fresh process, or all share one. A case that fails in a shared process is run again in a fresh one."`
	EntryPoint     string        `json:"entry_point,omitzero" doc:"The function that cases call, such as solve or Solution.twoSum."`
	Compare        Comparison    `json:"compare,omitzero" enum:"lines,exact,tokens,decimal_lines,line_sets"`
	IgnoreCase     bool          `json:"ignore_case,omitzero" doc:"Compare stdout without regard to the case of ASCII letters."`
	Tolerance      *float64      `json:"tolerance,omitzero" minimum:"0" doc:"Absolute or relative tolerance for numbers."`
	ToleranceKind  ToleranceKind `json:"tolerance_kind,omitzero" enum:"either,absolute,relative"`
	Checker        *Checker      `json:"checker,omitzero"`
	Interactor     *Checker      `json:"interactor,omitzero" doc:"A program that is joined to the job's stdin and stdout, and judges it."`
	Groups         []Group       `json:"groups,omitzero" doc:"Groups of cases with their weights. With them, the result has a score."`
	JUnit          string        `json:"junit,omitzero" doc:"A glob of the JUnit XML reports that the job writes."`
	MustPass       []string      `json:"must_pass,omitzero" doc:"The test ids that the verdict rests on."`

	Collect []string     `json:"collect,omitzero" doc:"Globs of the files to return as artifacts."`
	Output  OutputPolicy `json:"output,omitzero" enum:"all,failed,none"`

	Limits    Limits    `json:"limits,omitzero"`
	Network   *Network  `json:"network,omitzero"`
	Isolation Isolation `json:"isolation,omitzero" enum:"docker,gvisor,firecracker" doc:"The weakest backend that may run the job."`
	GPUs      int       `json:"gpus,omitzero" minimum:"0"`
	Priority  Priority  `json:"priority,omitzero" enum:"low,normal,high"`
	Webhook   *Webhook  `json:"webhook,omitzero"`

	IdleSeconds Amount         `json:"idle_seconds,omitzero" doc:"For a held sandbox alone: how long it waits for a step before it closes. The default is 300."`
	File        *FileOperation `json:"file,omitzero" doc:"For a step of a held sandbox alone: a file to read or write, in place of a program."`
	Shell       string         `json:"shell,omitzero" doc:"For a step of a held sandbox alone: bash to run, in place of a program, with the directory, variables and functions that earlier shell steps left."`
}

// Setup is what runs before a job, with a network and secrets of its own.
type Setup struct {
	Commands [][]string        `json:"commands"`
	Inputs   []string          `json:"inputs,omitzero" doc:"Globs of the only files that the commands see. With them, what the commands write is cached."`
	Env      map[string]string `json:"env,omitzero" doc:"If given, even as {}, the commands see these variables in place of the job's env. A change to that then does not run a cached set-up again."`
	Network  *Network          `json:"network,omitzero"`
	Secrets  map[string]string `json:"secrets,omitzero"`
}

// Network lists the destinations that a job may reach.
type Network struct {
	Allow []string `json:"allow"`
}

// Webhook says where to post a result.
type Webhook struct {
	URL string `json:"url"`
}

// Comparison is a rule for matching output against what was expected.
type Comparison string

// The comparisons. CompareLines is the default.
const (
	CompareLines        Comparison = "lines"
	CompareExact        Comparison = "exact"
	CompareTokens       Comparison = "tokens"
	CompareDecimalLines Comparison = "decimal_lines"
	CompareLineSets     Comparison = "line_sets"
)

// ToleranceKind says how a tolerance is measured.
type ToleranceKind string

// The kinds. ToleranceEither is the default.
const (
	ToleranceEither   ToleranceKind = "either"
	ToleranceAbsolute ToleranceKind = "absolute"
	ToleranceRelative ToleranceKind = "relative"
)

// CaseProcess says in which process a job's cases run.
type CaseProcess string

// The choices. CaseProcessFresh is the default.
const (
	CaseProcessFresh  CaseProcess = "fresh"
	CaseProcessShared CaseProcess = "shared"
)

// OutputPolicy says which streams a result keeps.
type OutputPolicy string

// The output policies. OutputAll is the default.
const (
	OutputAll    OutputPolicy = "all"
	OutputFailed OutputPolicy = "failed"
	OutputNone   OutputPolicy = "none"
)

// Priority orders the jobs of one tenant.
type Priority string

// The priorities. PriorityNormal is the default.
const (
	PriorityLow    Priority = "low"
	PriorityNormal Priority = "normal"
	PriorityHigh   Priority = "high"
)

// Isolation is the name of a backend. In a job, it is the weakest backend that may run the job.
type Isolation string

// The backends, weakest first.
const (
	IsolationDocker      Isolation = "docker"
	IsolationGVisor      Isolation = "gvisor"
	IsolationFirecracker Isolation = "firecracker"
)

// Isolations lists the backends, weakest first.
var Isolations = []Isolation{IsolationDocker, IsolationGVisor, IsolationFirecracker}

// BackendContainer is the one backend that is not named after its isolation, which is IsolationDocker.
const BackendContainer = "container"

// IsolationOf returns the isolation that the backend of that name serves.
func IsolationOf(backend string) Isolation {
	if backend == BackendContainer {
		return IsolationDocker
	}
	return Isolation(backend)
}

// Meets reports whether i is at least as strong as floor. Every isolation meets an empty floor.
func (i Isolation) Meets(floor Isolation) bool {
	return slices.Index(Isolations, i) >= slices.Index(Isolations, floor)
}

// Judged reports whether the job asks for a verdict.
func (j *Job) Judged() bool {
	return j.ExpectedStdout != nil || j.Tests != nil || j.Cases != nil || j.Checker != nil || j.Interactor != nil || j.JUnit != ""
}

// Contents yields every content of the job, with the path of its field. A change made through the pointer changes
// the job.
func (j *Job) Contents() iter.Seq2[string, *Content] {
	return func(yield func(string, *Content) bool) {
		visit := func(field string, content *Content) bool { return content == nil || yield(field, content) }
		if !visit("code", j.Code) || !visit("archive", j.Archive) || !visit("overlay", j.Overlay) || !visit("stdin", j.Stdin) ||
			!visit("expected_stdout", j.ExpectedStdout) || !visit("tests", j.Tests) {
			return
		}
		for field, checker := range j.Checkers() {
			if !visit(field+".code", &checker.Code) || !visitFiles(field+".files", checker.Files, visit) {
				return
			}
		}
		if j.File != nil && !visit("file.content", j.File.Content) {
			return
		}
		if !visitFiles("files", j.Files, visit) || j.Cases == nil {
			return
		}
		for i := range j.Cases.List {
			c, field := &j.Cases.List[i], element("cases", i)
			if !visit(field+".stdin", c.Stdin) || !visit(field+".expected_stdout", c.ExpectedStdout) {
				return
			}
		}
	}
}
