package score

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"

	"example.com/kiln/jobs/eval"
	"example.com/kiln/jobs/records"
)

func (p *plan) readSamples(ctx context.Context, path string) error {
	before := len(p.samples)
	err := eachRecord(ctx, path, "samples", records.ReadPython, func(record records.Record) error {
		samples, err := eval.ParseSamples(record.Data)
		for _, s := range samples {
			p.samples = append(p.samples, &sample{Sample: s, file: path, line: record.Line})
		}
		return err
	})
	if err == nil && len(p.samples) == before {
		return errors.New(path + ": every code_list is empty")
	}
	return err
}

// readProblems reads all problems, and spools the tests of those that the plan's samples name.
func (p *plan) readProblems(ctx context.Context, paths []string) (problemIndex, error) {
	wanted := map[string]bool{}
	for _, s := range p.samples {
		wanted[s.TaskID] = true
	}
	index := problemIndex{byID: map[string]*problem{}, byAlias: map[string][]*problem{}}
	add := func(record records.Record) error {
		parsed, tests, err := eval.ParseProblem(record.Data, wanted)
		if err != nil {
			return err
		}
		added := &problem{Problem: parsed, testsOffset: p.tests.Size(), testsSize: int64(len(tests))}
		if _, err := p.tests.Write(tests); err != nil {
			return fmt.Errorf("task %.80q: %w", parsed.ID, err)
		}
		p.problems = append(p.problems, added)
		return index.add(added)
	}
	for _, path := range paths {
		if err := eachRecord(ctx, path, "problems", records.Read, add); err != nil {
			return index, err
		}
	}
	return index, nil
}

// testsOf reads a problem's tests back from the spool.
func (p *plan) testsOf(problem *problem) ([]byte, error) {
	tests := make([]byte, problem.testsSize)
	_, err := p.tests.ReadAt(tests, problem.testsOffset)
	return tests, err
}

type reader func(io.Reader) iter.Seq2[records.Record, error]

// eachRecord visits the records of a file, or of stdin for "-", and adds the file and the line to any error.
func eachRecord(ctx context.Context, path, what string, read reader, visit func(records.Record) error) error {
	file := os.Stdin
	if path != "-" {
		var err error
		file, err = os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
	}
	empty := true
	for record, err := range read(file) {
		if err == nil {
			err = context.Cause(ctx)
		}
		if err != nil {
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
