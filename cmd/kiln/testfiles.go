package main

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/bmatcuk/doublestar/v4"

	"example.com/kiln/client/repo"
	"example.com/kiln/jobs"
)

// readTree returns the files that `kiln test` sends, and fits the job's set-up to them.
func (c *testCommand) readTree(ctx context.Context, dir string, job *jobs.Job) (*repo.Tree, error) {
	if first := slices.Index(c.patches, "-"); first >= 0 && slices.Contains(c.patches[first+1:], "-") {
		return nil, errors.New("--patch - is given twice, and stdin can be read only once")
	}
	tree, err := repo.Read(ctx, dir)
	if err != nil {
		return nil, err
	}
	for _, name := range c.patches {
		if err := c.applyPatch(ctx, tree, name); err != nil {
			return nil, err
		}
	}
	warnings, err := tree.ResolveInputs(job)
	for _, warning := range warnings {
		c.term.warnf("%s", warning)
	}
	return tree, err
}

func (c *testCommand) applyPatch(ctx context.Context, tree *repo.Tree, name string) error {
	diff, err := interruptible(ctx, func() (*jobs.Content, error) {
		file, err := c.term.openInput(name)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		return readContent(file, name)
	})
	if err != nil {
		return err
	}
	warnings, err := tree.Apply(ctx, diff.Data)
	if err != nil {
		return fmt.Errorf("--patch %s: %w", name, err)
	}
	for _, warning := range warnings {
		c.term.warnf("--patch %s: %s", name, warning)
	}
	return nil
}

// warnOfUncollected names the files that were asked for and are not kept. The server has checked the globs.
func (c *testCommand) warnOfUncollected(result *jobs.Result) {
	globs := c.tests.Job.Collect
	if len(globs) == 0 {
		if c.artifacts != "" {
			c.term.warnf("--artifacts saves nothing without --collect")
		}
		return
	}
	if result.Truncated {
		c.term.warnf("the output or the collected files passed a limit, so some files may be missing")
	}
	for _, glob := range globs {
		glob = path.Clean(glob)
		matches := func(artifact jobs.Artifact) bool { return doublestar.MatchUnvalidated(glob, artifact.Path) }
		if !slices.ContainsFunc(result.Artifacts, matches) {
			c.term.warnf("--collect %s kept no file; if it names a directory, write %s", glob, path.Join(glob, "**"))
		}
	}
	c.session.warnOfUnsaved(c.term, len(result.Artifacts), c.artifacts)
}
