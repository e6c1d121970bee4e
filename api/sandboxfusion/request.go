package sandboxfusion

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/kiln/jobs"
)

const defaultTimeoutSeconds = 10

// request is the body of /run_code. As in SandboxFusion, unknown fields are ignored.
type request struct {
	Code           *string            `json:"code"`
	Language       string             `json:"language"`
	Stdin          *string            `json:"stdin"`
	CompileTimeout jobs.Amount        `json:"compile_timeout"`
	RunTimeout     jobs.Amount        `json:"run_timeout"`
	MemoryLimitMB  float64            `json:"memory_limit_MB"`
	Files          map[string]*string `json:"files"`
	FetchFiles     []string           `json:"fetch_files"`
}

// fieldNames gives the request's name for each field of a job that admission may refuse.
var fieldNames = strings.NewReplacer(
	"limits.wall_seconds", "run_timeout", "limits.compile_seconds", "compile_timeout",
	"limits.memory_mb", "memory_limit_MB", "collect", "fetch_files",
)

func parseRequest(body []byte) (*request, error) {
	var r request
	// Model output may hold half a character, which must fail as a program, not as a request.
	if err := json.Unmarshal(body, &r, jsontext.AllowInvalidUTF8(true)); err != nil {
		return nil, jobs.Explain(err, reflect.TypeOf(r))
	}
	switch {
	case r.Code == nil:
		return nil, &jobs.FieldError{Field: "code", Problem: "is missing"}
	case r.Language == "":
		return nil, &jobs.FieldError{Field: "language", Problem: "is missing"}
	}
	return &r, nil
}

var goPackage = regexp.MustCompile(`(?m)^\s*package\s+\w+`)

// job translates the request. compiled says whether its answer has a compile stage.
func (r *request) job(languages *jobs.Languages) (job jobs.Job, compiled bool, err error) {
	job = jobs.Job{Name: "sandboxfusion", Language: r.Language, Code: jobs.Text(*r.Code), Limits: jobs.Limits{
		WallSeconds:    cmp.Or(r.RunTimeout, defaultTimeoutSeconds),
		CompileSeconds: cmp.Or(r.CompileTimeout, defaultTimeoutSeconds),
		MemoryMB:       jobs.Count(min(max(r.MemoryLimitMB, 0), 1<<40)),
	}}
	if r.Stdin != nil {
		job.Stdin = jobs.Text(*r.Stdin)
	}
	if job.Files, err = r.files(); err != nil {
		return job, false, err
	}
	for _, name := range r.FetchFiles {
		// Like a file that is missing, one that cannot be there is left out.
		if clean, err := jobs.CleanPath(name); err == nil {
			job.Collect = append(job.Collect, globEscaper.Replace(clean))
		}
	}

	runFile := func(name string, argv ...string) {
		job.Files[name] = *job.Code
		job.Language, job.Code, job.Command = "python", nil, slices.Concat(argv, []string{name})
	}
	switch _, hasMain := job.Files["main.py"]; {
	case r.Language == "nodejs":
		job.Language = "javascript"
	case r.Language == "go_test":
		job.Language, job.Tests = "go", job.Code
		job.Code = jobs.Text(cmp.Or(strings.TrimSuffix(goPackage.FindString(*r.Code), "_test"), "package main") + "\n")
		// It has no compile stage, so its client sets no limit for one.
		job.Limits.CompileSeconds = 0
	case r.Language == "pytest":
		runFile("test_run_code.py", "python3", "-m", "pytest")
	case r.Language == "python" && hasMain:
		runFile("run_code.py", "python3")
	}
	language, err := languages.Find(job.Language)
	if err != nil {
		return job, false, err
	}
	return job, language.Compile != nil && r.Language != "go_test" && r.Language != "typescript", nil
}

var globEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `]`, `\]`, `{`, `\{`, `}`, `\}`)

func (r *request) files() (map[string]jobs.Content, error) {
	files := map[string]jobs.Content{}
	for name, encoded := range r.Files {
		if encoded == nil || strings.Contains(name, "IGNORE_THIS_FILE") {
			continue
		}
		data, err := base64.StdEncoding.DecodeString(*encoded)
		if err != nil {
			return nil, &jobs.FieldError{Field: "files", Problem: fmt.Sprintf("the content of %.80q is not base64", name)}
		}
		files[path.Clean(name)] = jobs.Content{Data: data}
	}
	return files, nil
}
