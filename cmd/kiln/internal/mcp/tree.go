package mcp

import (
	"context"
	"fmt"
	"path/filepath"

	"example.com/kiln/client/repo"
	"example.com/kiln/jobs"
)

// maxTrees is how many directories are in memory at once, however many calls a model makes together.
const maxTrees = 2

// attach reads a local directory, applies a patch, and makes the result the job's files.
func (s *server) attach(ctx context.Context, job *jobs.Job, dir, patch string) (warnings []string, err error) {
	if err := s.trees.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer s.trees.Release(1)
	tree, err := s.readTree(ctx, dir)
	if err != nil {
		return nil, err
	}
	patchWarnings, err := tree.Apply(ctx, []byte(patch))
	if err != nil {
		return nil, err
	}
	for _, warning := range patchWarnings {
		warnings = append(warnings, "patch: "+warning)
	}
	inputWarnings, err := tree.ResolveInputs(job)
	if err != nil {
		return nil, err
	}
	_, err = tree.Attach(ctx, s.Client, job)
	return append(warnings, inputWarnings...), err
}

// readTree reads a directory beneath the root. It refuses any other, so that a model cannot read the rest of the user's disk.
func (s *server) readTree(ctx context.Context, dir string) (*repo.Tree, error) {
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(s.Root, dir)
	}
	resolved, err := resolve(dir)
	if err != nil || !jobs.IsWithin(resolved, s.Root) {
		return nil, fmt.Errorf("%q is no directory beneath %s", dir, s.Root)
	}
	return repo.Read(ctx, resolved)
}

func resolve(dir string) (string, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(dir)
}
