package mcp

import (
	"context"

	"example.com/kiln/client/repo"
	"example.com/kiln/jobs"
)

// snapshotSeconds is shorter than the default, since a model has no tool to delete a snapshot.
const snapshotSeconds = 24 * 3600

func (s *server) snapshot(ctx context.Context, input inSandbox) (string, error) {
	taken, err := s.Client.TakeSnapshot(ctx, input.Sandbox, jobs.SnapshotRequest{KeepSeconds: snapshotSeconds})
	if err != nil {
		return "", err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if opened := s.open[input.Sandbox]; opened != nil && opened.baseline != nil {
		s.snapshots[taken.ID] = opened.baseline
	}
	if !taken.Processes {
		return describeWarnings([]string{"only the files were saved, not the processes"}) + taken.ID, nil
	}
	return taken.ID, nil
}

// baselineOf returns the baseline of the sandbox that a snapshot was taken of, or nil if this server did not take it.
func (s *server) baselineOf(snapshot string) *repo.Baseline {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.snapshots[snapshot]
}
