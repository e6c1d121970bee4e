package score

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"

	"example.com/kiln/jobs/eval"
)

func (p *plan) readSamples(ctx context.Context, path string) error {
	before, position := len(p.samples), 0
	add := func(samples []eval.Sample, at place, err error) error {
		if err != nil {
			return err
		}
		return p.addSamples(samples, at)
	}
	from := source{
		what: "samples",
		record: func(data []byte, at place) error {
			samples, err := eval.ParseSamples(data, position)
			position++
			return add(samples, at, err)
		},
		kattis: func(files fs.FS, id string, at place) error {
			samples, err := eval.ParseSubmissions(files, id)
			return add(samples, at, err)
		},
	}
	err := from.read(ctx, path)
	if err == nil && len(p.samples) == before {
		return errors.New(path + ": every list of samples is empty")
	}
	return err
}

// addSamples moves the large parts of the samples to the spool.
func (p *plan) addSamples(samples []eval.Sample, at place) (err error) {
	var shared span
	for i, parsed := range samples {
		s := &sample{Sample: parsed, at: at, labels: p.labelsOf(parsed.Field)}
		p.predictions[eval.GuessPrediction(&parsed)]++
		// The items of a list have one copy of what they share.
		if i == 0 || !sameBytes(parsed.Shared, samples[i-1].Shared) {
			shared = p.kept.add(parsed.Shared)
		}
		s.code, s.record, s.shared = p.kept.add([]byte(parsed.Code)), p.kept.add(parsed.Record), shared
		s.Code, s.Record, s.Shared = "", nil, nil
		p.samples = append(p.samples, s)
	}
	return p.kept.err
}

func sameBytes(a, b []byte) bool { return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0]) }

// loadSample returns the sample with its large parts.
func (p *plan) loadSample(s *sample) (*eval.Sample, error) {
	whole := s.Sample
	code, codeErr := p.kept.get(s.code)
	record, recordErr := p.kept.get(s.record)
	shared, sharedErr := p.kept.get(s.shared)
	whole.Code, whole.Record, whole.Shared = string(code), record, shared
	if whole.TaskID == "" {
		whole.Identify(s.problem.ID)
	}
	return &whole, errors.Join(codeErr, recordErr, sharedErr)
}

// wholeFloat matches 11.0, which is how a data frame may write 11.
var wholeFloat = regexp.MustCompile(`^(-?\d+)\.0$`)

// labelsOf returns the values of the fields that the score is broken down by. One that is absent is nil.
func (p *plan) labelsOf(field func(path string) (string, bool)) (labels []*string) {
	for _, path := range p.options.By {
		var label *string
		if value, found := field(path); found {
			label = new(wholeFloat.ReplaceAllString(value, "$1"))
		}
		labels = append(labels, label)
	}
	return labels
}

// readProblems reads all problems, and spools the tests of those that the plan's samples name.
func (p *plan) readProblems(ctx context.Context, paths []string) (problemIndex, error) {
	ids, positions := map[string]bool{}, map[int]bool{}
	for _, s := range p.samples {
		if ids[s.TaskID] = true; s.TaskID == "" {
			positions[s.Position] = true
		}
	}
	wanted := func(found *eval.Problem) bool {
		for _, alias := range found.Aliases {
			if ids[alias] {
				return true
			}
		}
		return p.options.References || ids[found.ID] || positions[len(p.problems)]
	}
	index := problemIndex{byID: map[string]*problem{}, byAlias: map[string][]*problem{}}
	add := func(parsed *eval.Problem, record []byte, at place, err error) error {
		// Some of APPS's problems have no tests. Nobody has asked for those by name.
		if err != nil && (!p.options.References || !errors.Is(err, eval.ErrNoTests)) {
			return err
		}
		added := &problem{Problem: parsed, labels: p.labelsOf(func(path string) (string, bool) { return eval.Field(record, path) })}
		for _, blob := range parsed.Blobs {
			added.blobs = append(added.blobs, p.kept.add(blob))
		}
		p.problems = append(p.problems, added)
		err = errors.Join(p.addSamples(parsed.References, at), index.add(added))
		parsed.Blobs, parsed.References = nil, nil
		return err
	}
	from := source{
		what: "problems",
		record: func(data []byte, at place) error {
			parsed, err := eval.ParseProblem(data, len(p.problems), p.options.Options, wanted)
			if errors.Is(err, eval.ErrNoPrediction) {
				return fmt.Errorf("%w, with --predict", eval.ErrNoPrediction)
			}
			return add(parsed, data, at, err)
		},
		kattis: func(files fs.FS, id string, at place) error {
			parsed, err := eval.ParsePackage(files, id, p.options.Options, wanted)
			return add(parsed, nil, at, err)
		},
	}
	for _, path := range paths {
		if err := from.read(ctx, path); err != nil {
			return index, err
		}
	}
	return index, nil
}
