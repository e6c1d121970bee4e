// Package eval makes a job of a benchmark's problem and a model's sample, as the
// benchmark's own harness would run them, and estimates pass@k from the verdicts.
// It does no I/O: `kiln eval` reads the files and submits the jobs.
//
// Each data set has a file of its own. datasets.go says how to add one.
package eval

import (
	"fmt"
	"slices"

	"example.com/kiln/jobs"
)

// Problem is one task of a benchmark, whatever its data set.
type Problem struct {
	ID string
	// Aliases are other ids that samples use for it.
	Aliases []string
	// TestsBlob is the digest of its tests, by which its jobs name them.
	TestsBlob string

	language string
	// prompt is the code that a completion continues, and entryPoint is the function under test. Both may be empty.
	prompt, entryPoint string
	cpuSeconds         jobs.Amount
	env                map[string]string
	// job makes the job that judges a whole program by the blob of tests.
	job func(program, testsBlob string) jobs.Job
}

// ParseProblem reads a problem from a JSON object. It also returns the problem's
// tests, which must be uploaded as a blob before its jobs are submitted.
//
// Unpacking tests can be slow. So if wanted has neither the problem's id nor an alias,
// the tests are nil and the problem has only its ID and Aliases.
func ParseProblem(data []byte, wanted map[string]bool) (p *Problem, tests []byte, err error) {
	var record problemRecord
	if err := decode(data, &record); err != nil {
		return nil, nil, err
	}
	id, err := record.id()
	if err != nil {
		return nil, nil, err
	}
	p = &Problem{ID: id, Aliases: aliasesOf(id, record.TestList != nil), language: "python"}
	read, err := record.dataSet(id)
	if err != nil {
		return nil, nil, fmt.Errorf("task %.80q: %w", id, err)
	}
	if !wanted[id] && !slices.ContainsFunc(p.Aliases, func(alias string) bool { return wanted[alias] }) {
		return p, nil, nil
	}
	tests, err = read(p)
	if err != nil {
		return nil, nil, fmt.Errorf("task %.80q: %w", id, err)
	}
	p.TestsBlob = jobs.Digest(tests)
	return p, tests, nil
}

// Options changes how a sample becomes a job.
type Options struct {
	// StripFences takes the code out of its Markdown fences.
	StripFences bool
	// TimeoutSeconds is the wall time of a sample, or of each of its cases. The
	// default is a limit on CPU time that suits the benchmark, with wall time to spare for load.
	TimeoutSeconds float64
	// Defaults has job fields for every sample, such as the image or a memory limit.
	Defaults jobs.Job
}

// wallPerCPU is how many times slower a sample may run under load than alone.
const wallPerCPU = 4

// Job returns the job that judges a sample. If the sample has thinking, its Code should first be replaced by its Answer.
func (p *Problem) Job(sample *Sample, options Options) jobs.Job {
	code := sample.Code
	if options.StripFences {
		code = p.unfence(code)
	}
	if !sample.whole {
		code = p.complete(code)
	}
	job := p.job(code, p.TestsBlob)
	job.Name, job.Env, job.Output = p.ID, p.env, jobs.OutputFailed
	job.Limits.WallSeconds = jobs.Amount(options.TimeoutSeconds)
	if job.Limits.WallSeconds == 0 {
		job.Limits.CPUSeconds, job.Limits.WallSeconds = p.cpuSeconds, wallPerCPU*p.cpuSeconds
	}
	return job.Over(options.Defaults)
}
