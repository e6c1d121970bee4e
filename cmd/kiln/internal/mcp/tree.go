package mcp

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"example.com/kiln/client/repo"
	"example.com/kiln/jobs"
)

// maxTrees is how many directories are in memory at once, however many calls a model makes together.
const maxTrees = 2

var errGitWithoutDirectory = errors.New("git sends the history of a directory; name one")

// upload says what to send of a local directory.
type upload struct {
	dir, patch string
	git        bool
	// inspect, if set, sees the files that are sent.
	inspect func(*repo.Tree)
}

// attach reads a local directory, applies a patch, and makes the result the job's files.
func (s *server) attach(ctx context.Context, job *jobs.Job, files upload) (warnings []string, err error) {
	if err := s.trees.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer s.trees.Release(1)
	tree, err := s.readTree(ctx, files.dir)
	if err != nil {
		return nil, err
	}
	patchWarnings, err := tree.Apply(ctx, []byte(files.patch))
	if err != nil {
		return nil, err
	}
	for _, warning := range patchWarnings {
		warnings = append(warnings, "patch: "+warning)
	}
	if files.git {
		if err := tree.AddGit(ctx); err != nil {
			return nil, err
		}
	}
	if files.inspect != nil {
		files.inspect(tree)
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
