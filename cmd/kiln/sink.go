package main

import (
	"context"
	"fmt"
	"os"

	"example.com/kiln/client"
	"example.com/kiln/jobs"
)

// resultSink prints results as JSON Lines, and saves their artifacts if asked to.
type resultSink struct {
	term      *terminal
	artifacts *os.Root
}

func newResultSink(term *terminal, artifactDir string) (*resultSink, error) {
	sink := &resultSink{term: term}
	if artifactDir == "" {
		return sink, nil
	}
	err := os.MkdirAll(artifactDir, 0o777)
	if err == nil {
		sink.artifacts, err = os.OpenRoot(artifactDir)
	}
	if err != nil {
		return nil, badInput(fmt.Errorf("--artifacts: %w", err))
	}
	return sink, nil
}

// put prints a result only once its files are there.
func (s *resultSink) put(ctx context.Context, kiln *client.Client, result jobs.Result) error {
	if err := s.save(ctx, kiln, result); err != nil {
		return err
	}
	return s.term.printJSON(result)
}

func (s *resultSink) save(ctx context.Context, kiln *client.Client, result jobs.Result) error {
	if s.artifacts == nil {
		return nil
	}
	return kiln.SaveArtifacts(ctx, result, s.artifacts)
}

func (s *resultSink) close() {
	if s.artifacts != nil {
		_ = s.artifacts.Close()
	}
}
