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
	// StripFences takes each sample's code from what follows its thinking, and out of its Markdown fences.
	StripFences bool
	// PromptOpensThinking says that each sample starts inside its thinking. It needs StripFences.
	PromptOpensThinking bool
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
	// Fenced counts the samples whose Markdown fences or thinking were left in.
	Fenced int
	// MayBeThinking counts the samples with no thinking tag, if others show that their prompt opened one.
	MayBeThinking int

	options  Options
	problems []*problem
	samples  []*sample
	// tests holds the problems' tests, which may come to gigabytes, until they are uploaded.
	tests *spool
}

// Load reads and checks the files. Its errors say what is wrong with them. Close the plan after use.
func Load(ctx context.Context, problemFiles, sampleFiles []string, options Options) (*Plan, error) {
	var samples []*sample
	for _, path := range sampleFiles {
		more, err := readSamples(ctx, path)
		if err != nil {
			return nil, err
		}
		samples = append(samples, more...)
	}
	tests, err := newSpool()
	if err != nil {
		return nil, err
	}
	plan := &Plan{options: options, samples: samples, tests: tests}
	if err := plan.load(ctx, problemFiles); err != nil {
		return nil, errors.Join(err, plan.Close())
	}
	return plan, nil
}

// Close frees the plan's temporary file.
func (p *Plan) Close() error { return p.tests.file.Close() }

// Len is the number of samples.
func (p *Plan) Len() int { return len(p.samples) }

func (p *Plan) load(ctx context.Context, problemFiles []string) error {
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
		return fmt.Errorf("%w; the problems' ids look like %q", err, p.problems[0].id)
	}
	for _, problem := range p.problems {
		if len(problem.samples) == 0 {
			p.Missing = append(p.Missing, problem.id)
		}
	}
	p.readThinking()
	return p.nameSamples()
}

// readThinking leaves each sample its answer, or fails it if it has none.
func (p *Plan) readThinking() {
	untagged, openedInPrompt := 0, false
	for _, s := range p.samples {
		found := findThinking(s.problem.language, s.code, p.options.PromptOpensThinking)
		tagged := found != thinking{}
		openedInPrompt = openedInPrompt || found.openedInPrompt
		if !tagged {
			untagged++
		}
		switch {
		case !p.options.StripFences:
			if tagged || hasFence(s.code) {
				p.Fenced++
			}
		case found.unfinished:
			s.outcome = notSubmitted("The thinking never ends, so there is no answer.")
		default:
			s.code = found.answer(s.code)
		}
	}
	if openedInPrompt && p.options.StripFences {
		p.MayBeThinking = untagged
	}
}

// maxSampleBytes is the most that a sample's job may come to as JSON. It leaves room for the job's label.
const maxSampleBytes = jobs.MaxJobBytes - 128

// nameSamples gives each sample a key that changes with anything that could
// change its result, so that a resumed run never takes up a stale one.
// It fails a sample that the server would refuse for its size, and its batch with it.
func (p *Plan) nameSamples() error {
	seen := map[string]int{}
	for _, sample := range p.samples {
		if sample.outcome != nil {
			continue
		}
		if len(sample.code) > maxSampleBytes {
			sample.outcome = tooLarge()
			continue
		}
		job, err := json.Marshal(p.job(sample), json.Deterministic(true))
		if err != nil {
			return err
		}
		if len(job) > maxSampleBytes {
			sample.outcome = tooLarge()
			continue
		}
		sample.size = len(job)
		digest := strings.TrimPrefix(jobs.Digest(job), "sha256:")[:32]
		sample.key = digest + "-" + strconv.Itoa(seen[digest])
		seen[digest]++
	}
	return nil
}

func tooLarge() *outcome {
	return notSubmitted(fmt.Sprintf("The sample is larger than the maximum of %d MiB for a job.", jobs.MaxJobBytes>>20))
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
