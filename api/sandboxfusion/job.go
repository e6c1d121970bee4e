package sandboxfusion

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"example.com/kiln/api/dropin"
	"example.com/kiln/jobs"
)

// settings brings each language in line with SandboxFusion's command for it.
var settings = map[string]dropin.Setting{
	"cpp":    dropin.OldCPP("c++17"),
	"rust":   dropin.PlainRust,
	"python": dropin.DeepRecursion,
}

// job translates the request. compiled says whether its answer has a compile stage.
func (r *request) job(languages *jobs.Languages) (job jobs.Job, compiled bool, err error) {
	job = jobs.Job{Name: "sandboxfusion", Language: r.Language, Code: &jobs.Content{Data: *r.Code}, Files: files{}, Limits: jobs.Limits{
		WallSeconds:    cmp.Or(r.RunTimeout, defaultTimeoutSeconds),
		CompileSeconds: cmp.Or(r.CompileTimeout, defaultTimeoutSeconds),
		MemoryMB:       jobs.Count(min(max(r.MemoryLimitMB, 0), 1<<40)),
	}}
	maps.Copy(job.Files, r.Files)
	if r.Stdin != nil {
		job.Stdin = &jobs.Content{Data: *r.Stdin}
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
		setGoTests(&job)
	case r.Language == "pytest":
		runFile("test_run_code.py", "python3", "-m", "pytest")
	case r.Language == "python" && hasMain:
		runFile("run_code.py", "python3")
	}
	language, err := languages.Find(job.Language)
	if err != nil {
		return job, false, err
	}
	if set, ok := settings[language.Name]; ok {
		set(&job)
	}
	return job, language.Compile != nil && r.Language != "go_test" && r.Language != "typescript", nil
}

var globEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `]`, `\]`, `{`, `\{`, `}`, `\}`)

var (
	goPackage = regexp.MustCompile(`(?m)^\s*package\s+\w+`)
	goTest    = regexp.MustCompile(`(?m)^func Test`)
	goSkip    = regexp.MustCompile(`\.Skip(f|Now)?\(`)
)

// setGoTests makes the job's code its tests.
func setGoTests(job *jobs.Job) {
	tests := job.Code.Data
	// kiln wants one test that runs, and `go test` does not. An example is one that needs no import.
	if !goTest.Match(tests) || goSkip.Match(tests) {
		tests = slices.Concat(tests, []byte("\nfunc Example_kiln() {\n\t// Output:\n}\n"))
	}
	clause := strings.TrimSuffix(string(goPackage.Find(tests)), "_test")
	job.Language, job.Code, job.Tests = "go", jobs.Text(cmp.Or(clause, "package main")+"\n"), &jobs.Content{Data: tests}
	// It has no compile stage, so its client sets no limit for one.
	job.Limits.CompileSeconds = 0
}

// longestTimeout is the most seconds that a timeout may be. A longer one is a mistake, which admission refuses.
const longestTimeout = 1e6

// capTimeouts lowers the timeouts to the tenant's maximums. SandboxFusion has none, and
// tinker-cookbook asks for the sum over all of a problem's tests, which is rarely used up.
func capTimeouts(limits *jobs.Limits, most jobs.Limits) {
	if limits.WallSeconds <= longestTimeout {
		limits.WallSeconds = min(limits.WallSeconds, most.WallSeconds)
	}
	if limits.CompileSeconds <= longestTimeout {
		limits.CompileSeconds = min(limits.CompileSeconds, most.CompileSeconds)
	}
}
