// Package eval scores samples of model-written code against a benchmark: it
// reads problems and samples as their own harnesses do, runs each sample as a
// job, and estimates pass@k.
package eval

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"

	"example.com/kiln/jobs"
	"example.com/kiln/jobs/records"
)

// Options changes how samples are run.
type Options struct {
	// StripFences takes each sample's code out of its Markdown fences.
	StripFences bool
	// TimeoutSeconds is the wall time of a sample, or of each of its cases. The
	// default is a limit on CPU time that suits the benchmark, with wall time to spare for load.
	TimeoutSeconds float64
	// Defaults holds job fields for every sample, such as the image or a memory limit.
	Defaults jobs.Job
}

// Plan is samples that are matched with their problems, and what is known of each so far.
type Plan struct {
	// Missing lists the problems that have no sample. They are left out of the score.
	Missing []string
	// Fenced counts the samples whose Markdown fences were left in.
	Fenced int

	options  Options
	problems []*problem
	samples  []*sample
	// tests holds the problems' tests, which may come to gigabytes, until they are uploaded.
	tests *spool
}

// Load reads and checks the files. Its errors say what is wrong with them. Close the plan after use.
func Load(ctx context.Context, problemFiles []string, sampleFile string, options Options) (*Plan, error) {
	samples, err := readSamples(ctx, sampleFile)
	if err != nil {
		return nil, err
	}
	tests, err := newSpool()
	if err != nil {
		return nil, err
	}
	plan := &Plan{options: options, samples: samples, tests: tests}
	if err := plan.load(ctx, problemFiles, sampleFile); err != nil {
		return nil, errors.Join(err, plan.Close())
	}
	return plan, nil
}

// Close frees the plan's temporary file.
func (p *Plan) Close() error { return p.tests.file.Close() }

// Len is the number of samples.
func (p *Plan) Len() int { return len(p.samples) }

func (p *Plan) load(ctx context.Context, problemFiles []string, sampleFile string) error {
	wanted := map[string]bool{}
	for _, sample := range p.samples {
		wanted[sample.taskID] = true
	}
	index := problemIndex{byID: map[string]*problem{}, byAlias: map[string][]*problem{}}
	for _, path := range problemFiles {
		err := eachRecord(ctx, path, "problems", records.Read, func(record records.Record) error {
			problem, err := readProblem(record.Data, wanted, p.tests)
			if err != nil {
				return err
			}
			p.problems = append(p.problems, problem)
			return index.add(problem)
		})
		if err != nil {
			return err
		}
	}
	if err := index.match(p.samples); err != nil {
		return fmt.Errorf("%s: %w; the problems' ids look like %q", sampleFile, err, p.problems[0].id)
	}
	for _, problem := range p.problems {
		if len(problem.samples) == 0 {
			p.Missing = append(p.Missing, problem.id)
		}
	}
	return p.nameSamples()
}

// nameSamples gives each sample a key that changes with anything that could
// change its result, so that a resumed run never takes up a stale one.
func (p *Plan) nameSamples() error {
	seen := map[string]int{}
	for _, sample := range p.samples {
		if !p.options.StripFences && hasFence(sample.code) {
			p.Fenced++
		}
		job, err := json.Marshal(p.job(sample), json.Deterministic(true))
		if err != nil {
			return err
		}
		digest := strings.TrimPrefix(jobs.Digest(job), "sha256:")[:32]
		sample.key = digest + "-" + strconv.Itoa(seen[digest])
		seen[digest]++
	}
	return nil
}

// wallPerCPU is how many times slower than alone a sample may run under load.
const wallPerCPU = 4

func (p *Plan) job(s *sample) jobs.Job {
	problem, code := s.problem, s.code
	if p.options.StripFences {
		code = problem.unfence(code)
	}
	if !s.whole {
		code = problem.complete(code)
	}
	job := problem.job(code, problem.tests.digest)
	job.Name, job.Env, job.Output = problem.id, problem.env, jobs.OutputFailed
	if job.Limits.WallSeconds = jobs.Amount(p.options.TimeoutSeconds); job.Limits.WallSeconds == 0 {
		job.Limits.CPUSeconds, job.Limits.WallSeconds = problem.cpuSeconds, wallPerCPU*problem.cpuSeconds
	}
	return job.Over(p.options.Defaults)
}
