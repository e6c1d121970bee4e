package score

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"example.com/kiln/jobs"
	"example.com/kiln/jobs/eval"
)

// Options changes how samples are run and summed up.
type Options struct {
	eval.Options
	// By names the fields, of the samples or else of their problems, to break the score down by.
	By []string
}

// problem is a problem with its samples.
type problem struct {
	*eval.Problem
	samples []*sample
	blobs   []span
	labels  []*string
}

// sample is a sample with where it was read, and how it did. Its large parts are in the plan's spool: see loadSample.
type sample struct {
	eval.Sample
	code, record, shared span
	at                   place
	labels               []*string
	problem              *problem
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
	kept     kept

	// missing lists the problems that have no sample. They are left out of the score.
	missing []string
	// fenced counts the samples whose Markdown fences or thinking were left in.
	fenced int
	// mayBeThinking counts the samples with no thinking tag, if others show that their prompt opened one.
	mayBeThinking int
	// predictions counts the samples that would be for each task of CRUXEval.
	predictions map[eval.Prediction]int
}

// loadPlan reads and checks the files. Its errors say what is wrong with them. Close the plan after use.
func loadPlan(ctx context.Context, problemFiles, sampleFiles []string, options Options) (*plan, error) {
	p := &plan{options: options, predictions: map[eval.Prediction]int{}}
	if err := p.load(ctx, problemFiles, sampleFiles); err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

func (p *plan) close() { p.kept.spool.Close() }

func (p *plan) load(ctx context.Context, problemFiles, sampleFiles []string) error {
	for _, path := range sampleFiles {
		if err := p.readSamples(ctx, path); err != nil {
			return err
		}
	}
	p.guessPrediction()
	index, err := p.readProblems(ctx, problemFiles)
	if err != nil {
		return err
	}
	if len(p.samples) == 0 {
		return errors.New("--reference: no problem has a solution of its own")
	}
	if err := index.match(p.samples, p.problems); err != nil {
		return fmt.Errorf("%w; the problems' ids look like %q", err, p.problems[0].ID)
	}
	for _, problem := range p.problems {
		if len(problem.samples) == 0 {
			p.missing = append(p.missing, problem.ID)
		}
	}
	for i, field := range p.options.By {
		if !slices.ContainsFunc(p.samples, func(s *sample) bool { return s.label(i) != nil }) {
			return fmt.Errorf("--by: no sample and no problem has the field %q", field)
		}
	}
	return p.assignKeys()
}

// label returns the sample's value of one of Options.By, or its problem's, or nil.
func (s *sample) label(index int) *string {
	if s.labels[index] != nil {
		return s.labels[index]
	}
	return s.problem.labels[index]
}

// guessPrediction picks CRUXEval's task, if nine in ten of the samples that tell are for it. The references pass either.
func (p *plan) guessPrediction() {
	const majority = 9
	switch inputs, outputs := p.predictions[eval.PredictInput], p.predictions[eval.PredictOutput]; {
	case p.options.Predict != "":
	case p.options.References, outputs > majority*inputs:
		p.options.Predict = eval.PredictOutput
	case inputs > majority*outputs:
		p.options.Predict = eval.PredictInput
	}
}

// prepare returns the sample with its large parts, and what is made of it.
func (p *plan) prepare(s *sample) (*eval.Sample, eval.Prepared, error) {
	whole, err := p.loadSample(s)
	if err != nil {
		return nil, eval.Prepared{}, err
	}
	return whole, s.problem.Prepare(whole, p.options.Options), nil
}

// assignKeys gives each sample a key that changes with anything that could change its result, so that
// a resumed run never takes up a stale one. It fails the samples that cannot run.
func (p *plan) assignKeys() error {
	seen, untagged, openedInPrompt := map[string]int{}, 0, false
	for _, s := range p.samples {
		_, prepared, err := p.prepare(s)
		if err != nil {
			return err
		}
		switch response := prepared.Response; {
		case !prepared.Stripped && (response.HasThinking || response.HasFence):
			p.fenced++
		case prepared.Stripped && !response.HasThinking:
			untagged++
		case prepared.Stripped && response.OpenedInPrompt:
			openedInPrompt = true
		}
		if prepared.Failure != "" {
			s.outcome = notSubmitted(prepared.Failure)
			s.outcome.LeftOut = prepared.LeftOut
			continue
		}
		identity, err := eval.Identity(prepared.Job)
		if err != nil {
			return err
		}
		if s.size = len(identity); s.size > eval.MaxSampleBytes {
			s.outcome = notSubmitted(eval.TooLarge)
			continue
		}
		digest := strings.TrimPrefix(jobs.Digest(identity), "sha256:")[:32]
		s.key = digest + "-" + strconv.Itoa(seen[digest])
		seen[digest]++
	}
	if openedInPrompt {
		p.mayBeThinking = untagged
	}
	return nil
}

// setName names the data sets of the samples' problems.
func (p *plan) setName() string {
	var names []string
	for _, problem := range p.problems {
		if len(problem.samples) > 0 && !slices.Contains(names, problem.Set) {
			names = append(names, problem.Set)
		}
	}
	return strings.Join(names, ", ")
}
