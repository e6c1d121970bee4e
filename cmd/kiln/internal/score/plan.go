package score

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"

	"example.com/kiln/internal/spool"
	"example.com/kiln/jobs"
	"example.com/kiln/jobs/eval"
)

// Options changes how samples are run.
type Options struct {
	// StripFences, which is among these, also takes each sample's answer from what follows its thinking.
	eval.Options
	// PromptOpensThinking says that each sample starts inside its thinking. It needs StripFences.
	PromptOpensThinking bool
}

// problem is a problem with its samples, and the place of its tests in the plan's spool.
type problem struct {
	*eval.Problem
	samples                []*sample
	testsOffset, testsSize int64
}

// sample is a sample with where it was read, and how it did.
type sample struct {
	eval.Sample
	file    string
	line    int
	problem *problem
	// key names the sample in the journal and in its job's metadata.
	key string
	// size is that of its job as JSON.
	size int
	// outcome is nil until the sample has run, or has failed without running.
	outcome *outcome
}

// plan is the samples matched with their problems, and what is known of each so far.
type plan struct {
	options  Options
	problems []*problem
	samples  []*sample
	// tests keeps the problems' tests, which may come to gigabytes, until they are uploaded.
	tests spool.Spool

	// missing lists the problems that have no sample. They are left out of the score.
	missing []string
	// fenced counts the samples whose Markdown fences or thinking were left in.
	fenced int
	// mayBeThinking counts the samples with no thinking tag, if others show that their prompt opened one.
	mayBeThinking int
}

// loadPlan reads and checks the files. Its errors say what is wrong with them. Close the plan after use.
func loadPlan(ctx context.Context, problemFiles, sampleFiles []string, options Options) (*plan, error) {
	p := &plan{options: options}
	if err := p.load(ctx, problemFiles, sampleFiles); err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

func (p *plan) close() { p.tests.Close() }

func (p *plan) load(ctx context.Context, problemFiles, sampleFiles []string) error {
	for _, path := range sampleFiles {
		if err := p.readSamples(ctx, path); err != nil {
			return err
		}
	}
	index, err := p.readProblems(ctx, problemFiles)
	if err != nil {
		return err
	}
	if err := index.match(p.samples); err != nil {
		return fmt.Errorf("%w; the problems' ids look like %q", err, p.problems[0].ID)
	}
	for _, problem := range p.problems {
		if len(problem.samples) == 0 {
			p.missing = append(p.missing, problem.ID)
		}
	}
	p.stripThinking()
	return p.assignKeys()
}

// stripThinking leaves each sample only its answer, or fails it if it has none.
// Without StripFences, it only counts the samples that would change.
func (p *plan) stripThinking() {
	untagged, openedInPrompt := 0, false
	for _, s := range p.samples {
		response := s.problem.ReadResponse(s.Code, p.options.PromptOpensThinking)
		openedInPrompt = openedInPrompt || response.OpenedInPrompt
		if !response.HasThinking {
			untagged++
		}
		switch {
		case !p.options.StripFences:
			if response.HasThinking || response.HasFence {
				p.fenced++
			}
		case response.Unfinished:
			s.outcome = notSubmitted("The thinking never ends, so there is no answer.")
		default:
			s.Code = response.Answer
		}
	}
	if openedInPrompt && p.options.StripFences {
		p.mayBeThinking = untagged
	}
}

// maxSampleBytes is the most that a sample's job may come to as JSON. The rest is for its metadata and case_process.
const maxSampleBytes = jobs.MaxJobBytes - 128

// assignKeys gives each sample a key that changes with anything that could
// change its result, so that a resumed run never takes up a stale one.
// It fails a sample that is too large for a job, since the server would refuse its whole batch.
func (p *plan) assignKeys() error {
	seen := map[string]int{}
	for _, sample := range p.samples {
		if sample.outcome != nil {
			continue
		}
		if len(sample.Code) > maxSampleBytes {
			sample.outcome = tooLarge()
			continue
		}
		keyed := p.job(sample)
		keyed.CaseProcess = "" // Journals of releases that lacked the field must still match.
		job, err := json.Marshal(keyed, json.Deterministic(true))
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

func (p *plan) job(s *sample) jobs.Job { return s.problem.Job(&s.Sample, p.options.Options) }
