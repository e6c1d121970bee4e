// Package dropin holds the compiler and interpreter settings that the Judge0 and SandboxFusion routes share. With
// them, a program gets the same verdict from kiln as from the original service.
package dropin

import (
	"bytes"
	_ "embed"
	"path"
	"strings"

	"example.com/kiln/jobs"
)

// Setting changes a job that has its code and files. Options that it adds go before those that the job has.
type Setting func(*jobs.Job)

// Apply makes each of the settings.
func Apply(job *jobs.Job, settings ...Setting) {
	for _, set := range settings {
		set(job)
	}
}

// Variable returns the setting that puts value at the start of a variable.
func Variable(name, value string) Setting {
	return func(job *jobs.Job) {
		if job.Env == nil {
			job.Env = map[string]string{}
		}
		job.Env[name] = strings.TrimSpace(value + " " + job.Env[name])
	}
}

// MainOnly compiles the code alone. Another C or C++ file counts only if it is included, or named in the options.
var MainOnly = Variable("KILN_MAIN_ONLY", "1")

// OldCPP builds C++ of a standard as GCC 9 does by default. It does not optimise, and a
// function that lacks its return statement returns, where GCC 14 would end the program.
// The gcc image has precompiled headers for gnu++14 and c++17 with these options.
func OldCPP(standard string) Setting {
	return func(job *jobs.Job) {
		Apply(job, MainOnly, Variable("KILN_OLD_HEADERS", "1"), Variable("CXXFLAGS", "-std="+standard+" -O0 -fno-unreachable-traps"))
	}
}

// PlainRust builds as rustc does with no options: edition 2015, with overflow checks and debug assertions.
func PlainRust(job *jobs.Job) {
	if !strings.Contains(job.Env["RUSTFLAGS"], "--edition") { // rustc refuses a second one.
		Variable("RUSTFLAGS", "--edition=2015")(job)
	}
	Variable("RUSTFLAGS", "-C opt-level=0")(job)
}

//go:embed site_hook.py
var siteCustomize []byte

const siteDir = ".kiln"

// DeepRecursion lets Python recurse through C as deep as the program allows, as versions before 3.12 do.
// That costs a cold start, so it is left out unless a source raises the recursion limit.
func DeepRecursion(job *jobs.Job) {
	mention := []byte("setrecursionlimit")
	raises := job.Code != nil && bytes.Contains(job.Code.Data, mention)
	for name, file := range job.Files {
		raises = raises || path.Ext(name) == ".py" && bytes.Contains(file.Data, mention)
	}
	if !raises {
		return
	}
	if job.Files == nil {
		job.Files = map[string]jobs.Content{}
	}
	job.Files[path.Join(siteDir, "sitecustomize.py")] = jobs.Content{Data: siteCustomize}
	Variable("PYTHONPATH", path.Join(jobs.DefaultWorkdir, siteDir))(job)
}
