// Package eval scores samples of model-written code against a benchmark: it
// reads problems and samples as their own harnesses do, runs each sample as a
// job, and estimates pass@k.
package eval

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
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
	problem := s.problem
	code, whole := s.code, s.whole
	if p.options.StripFences {
		code, whole = problem.unfence(code, whole)
	}
	if !whole {
		code = problem.prompt + code
	}
	job := problem.job(code, problem.tests.digest)
	job.Name, job.Output = problem.id, jobs.OutputFailed
	if job.Limits.WallSeconds = jobs.Amount(p.options.TimeoutSeconds); job.Limits.WallSeconds == 0 {
		job.Limits = jobs.Limits{CPUSeconds: problem.cpuSeconds, WallSeconds: wallPerCPU * problem.cpuSeconds}
	}
	return job.Over(p.options.Defaults)
}

// problemIndex finds a problem by its id or, failing that, by another name that no other has.
type problemIndex struct {
	byID    map[string]*problem
	byAlias map[string][]*problem
}

func (x problemIndex) add(p *problem) error {
	if x.byID[p.id] != nil {
		return fmt.Errorf("task %q is there twice; keep one", p.id)
	}
	x.byID[p.id] = p
	for _, alias := range p.aliases {
		x.byAlias[alias] = append(x.byAlias[alias], p)
	}
	return nil
}

func (x problemIndex) match(samples []*sample) error {
	var unknown []string
	line, seen := 0, map[string]bool{}
	for _, s := range samples {
		if s.problem = x.byID[s.taskID]; s.problem == nil && len(x.byAlias[s.taskID]) == 1 {
			s.problem = x.byAlias[s.taskID][0]
		}
		switch {
		case s.problem != nil:
			s.problem.samples = append(s.problem.samples, s)
		case !seen[s.taskID]:
			unknown, line, seen[s.taskID] = append(unknown, s.taskID), cmp.Or(line, s.line), true
		}
	}
	if unknown != nil {
		return fmt.Errorf("line %d: unknown task ids: %s", line, ListIDs(unknown))
	}
	return nil
}

// ListIDs words task ids for a message: quoted, and no more than a screenful.
func ListIDs(ids []string) string {
	const most = 20
	var quoted []string
	for _, id := range ids[:min(len(ids), most)] {
		quoted = append(quoted, fmt.Sprintf("%.80q", id))
	}
	if len(ids) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(quoted, ", "), len(ids)-most)
	}
	return strings.Join(quoted, ", ")
}

type reader func(io.Reader) iter.Seq2[records.Record, error]

// eachRecord visits the records of a file, or of stdin for "-", and puts the place before any error.
func eachRecord(ctx context.Context, path, what string, read reader, visit func(records.Record) error) error {
	file := os.Stdin
	if path != "-" {
		var err error
		if file, err = os.Open(path); err != nil {
			return err
		}
		defer file.Close()
	}
	empty := true
	for record, err := range read(file) {
		if err := cmp.Or(err, context.Cause(ctx)); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		if err := visit(record); err != nil {
			return fmt.Errorf("%s: line %d: %w", path, record.Line, err)
		}
		empty = false
	}
	if empty {
		return fmt.Errorf("%s: holds no %s", path, what)
	}
	return nil
}
