// Package eval makes a job of a benchmark's problem and a model's sample, as the benchmark's own harness would
// run them, says why a sample failed, and estimates pass@k. `kiln eval` and the route for rewards both use it.
//
// Each data set has a file of its own. sets.go says how to add one.
package eval

import (
	"errors"
	"fmt"
	"strconv"

	"example.com/kiln/jobs"
)

// Options changes how problems are read, and how a sample becomes a job.
type Options struct {
	// StripFences takes each sample's code from what follows its thinking, and out of its Markdown fences.
	// A sample in a form that only chat models give gets that anyway.
	StripFences bool
	// PromptOpensThinking says that each sample starts inside its thinking.
	PromptOpensThinking bool
	// TimeoutSeconds is the wall time of a sample, or of each of its cases. The
	// default is a limit on CPU time that suits the benchmark, with wall time to spare for load.
	TimeoutSeconds float64
	// Image and MemoryMB, if set, replace the benchmark's.
	Image    string
	MemoryMB jobs.Count
	// Predict is what CRUXEval's samples give.
	Predict Prediction
	// PartialCredit runs every test of a sample that has failed one, so that Grade can give a share.
	PartialCredit bool
	// References has ParseProblem read the problems' own solutions.
	References bool
	// MaxUnpackedBytes stops a small field of packed tests from unpacking without end. The default is 1 GiB.
	MaxUnpackedBytes int64
}

// Problem is one task of a benchmark, whatever its data set.
type Problem struct {
	ID string
	// Aliases are other ids that samples use for it.
	Aliases []string
	// Set names its data set.
	Set string
	// Blobs must be uploaded before its jobs are submitted. The first has its tests. The caller may clear them.
	Blobs [][]byte
	// References are the set's own solutions. The caller may clear them.
	References []Sample
	// HasBase says that some of its tests are scored apart, as EvalPlus's base.
	HasBase bool
	// Token marks the lines in which its tests report. A sample cannot know it without reading them.
	Token string

	// language is that of its samples. With anyLanguage, it is that of a sample that names no other.
	language    string
	anyLanguage bool
	// prompt is the code that a completion continues, and entryPoint is the function under test. Both may be empty.
	prompt, entryPoint string
	readsStdin         bool
	cpuSeconds         jobs.Amount
	env                map[string]string
	// program, if set, takes the place of complete. fenced says that the code came out of a chat model's answer.
	program func(code string, whole, fenced bool) (string, error)
	// job makes the job that judges a whole program by the blob of tests.
	job       func(program, testsBlob string) jobs.Job
	testsBlob string
}

// ErrNoTests is the fault of a problem that any sample would pass.
var ErrNoTests = errors.New("it has no tests, so any sample would pass")

// ParseProblem reads a problem from a JSON object. One that has no id takes its position, which counts from 0.
//
// Unpacking tests can be slow. So if wanted refuses the problem, it has only its ID, Aliases and Set.
// An error that wraps ErrNoTests comes with those too.
func ParseProblem(data []byte, position int, options Options, wanted func(*Problem) bool) (*Problem, error) {
	var fields record
	if err := decode(data, &fields); err != nil {
		return nil, err
	}
	set, setErr := setOf(fields)
	id, err := fields.id(set.namesTasks)
	if errors.Is(err, errNoID) {
		id = strconv.Itoa(position)
	} else if err != nil {
		return nil, err
	}
	if setErr != nil {
		return nil, setErr
	}
	p := &Problem{ID: id, Aliases: aliasesOf(id, fields.has("test_list")), Set: set.name, language: "python"}
	if !wanted(p) {
		return p, nil
	}
	reader := set.new()
	if err = decode(data, reader); err == nil {
		err = p.fill(reader, options)
	}
	if err != nil {
		return p, fmt.Errorf("task %.80q: %w", id, err)
	}
	return p, nil
}

func (p *Problem) fill(from reader, options Options) error {
	tests, err := from.read(p, options)
	if err != nil {
		return err
	}
	p.Blobs, p.testsBlob = append([][]byte{tests}, p.Blobs...), jobs.Digest(tests)
	if options.References {
		p.References, err = from.references()
	}
	for i := range p.References {
		p.References[i].Identify(p.ID)
	}
	return err
}

// setToken derives the token from the tests' text.
func (p *Problem) setToken(tests string) {
	const prefix, length = len("sha256:"), 16
	p.Token = jobs.Digest([]byte(tests))[prefix : prefix+length]
}

// addBlob returns a content that names data as one of the problem's blobs.
func (p *Problem) addBlob(data []byte) jobs.Content {
	p.Blobs = append(p.Blobs, data)
	return jobs.Content{Blob: jobs.Digest(data)}
}
