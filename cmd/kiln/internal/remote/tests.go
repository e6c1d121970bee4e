package remote

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"example.com/kiln/client"
	"example.com/kiln/client/repo"
	"example.com/kiln/cmd/kiln/internal/exit"
	"example.com/kiln/cmd/kiln/internal/term"
	"example.com/kiln/jobs"
)

// TestRun is one run of a repository's tests, as `kiln test` takes it.
type TestRun struct {
	// Dir is empty if the tests run on files that the sandbox has already.
	Dir string
	// Git sends the directory's history too.
	Git bool
	// Patches are files of diffs to apply in order. "-" is stdin.
	Patches []string
	// Job is the job without its files.
	Job         jobs.Job
	ArtifactDir string
	// JSON prints the result in place of the output and a summary.
	JSON bool
}

// RunTests sends a repository and runs its tests. It returns an error if they do not pass.
func (t *Target) RunTests(ctx context.Context, run TestRun) error {
	tree, err := t.readTree(ctx, &run)
	if err != nil {
		return exit.BadInput(err)
	}
	artifacts, err := OpenArtifacts(run.ArtifactDir)
	if err != nil {
		return err
	}
	defer artifacts.Close()

	return t.With(ctx, func(ctx context.Context, kiln *client.Client) error {
		if tree != nil {
			sent, err := tree.Attach(ctx, kiln, &run.Job)
			if err != nil {
				return err
			}
			t.term.Notef("Sent %s.", term.Plural(sent, "byte"))
		}
		result, err := RunJob(ctx, t.term, kiln, run.Job, !run.JSON)
		if err != nil {
			return err
		}
		if repo.PatchFailed(&result) {
			return patchError(&result, run.JSON)
		}
		t.warnOfUncollected(run.Job.Collect, &result, artifacts)
		if run.JSON {
			err = t.printResult(ctx, kiln, result, artifacts)
		} else {
			t.term.PrintTestSummary(&result)
			err = artifacts.Save(ctx, kiln, result)
		}
		if err == nil && !repo.Passed(&result) {
			return &exit.Error{Code: exit.CodeFailure}
		}
		return err
	})
}

// readTree returns the patched files to send, and resolves the job's set-up inputs against them.
// Without a directory it returns nil, and gives the patches to the job.
func (t *Target) readTree(ctx context.Context, run *TestRun) (*repo.Tree, error) {
	if first := slices.Index(run.Patches, "-"); first >= 0 && slices.Contains(run.Patches[first+1:], "-") {
		return nil, errors.New("--patch - is given twice, and stdin can be read only once")
	}
	if run.Dir == "" {
		return nil, t.patchInSandbox(ctx, run)
	}
	tree, err := repo.Read(ctx, run.Dir)
	if err != nil {
		return nil, err
	}
	for _, name := range run.Patches {
		if err := t.applyPatch(ctx, tree, name); err != nil {
			return nil, err
		}
	}
	if run.Git {
		if err := tree.AddGit(ctx); err != nil {
			return nil, fmt.Errorf("--git: %w", err)
		}
	}
	warnings, err := tree.ResolveInputs(&run.Job)
	for _, warning := range warnings {
		t.term.Warnf("%s", warning)
	}
	return tree, err
}

func (t *Target) applyPatch(ctx context.Context, tree *repo.Tree, name string) error {
	diff, err := t.term.ReadContent(ctx, name)
	if err != nil {
		return err
	}
	warnings, err := tree.Apply(ctx, diff.Data)
	if err != nil {
		return fmt.Errorf("--patch %s: %w", name, err)
	}
	for _, warning := range warnings {
		t.term.Warnf("--patch %s: %s", name, warning)
	}
	return nil
}

func (t *Target) patchInSandbox(ctx context.Context, run *TestRun) error {
	var diffs [][]byte
	for _, name := range run.Patches {
		diff, err := t.term.ReadContent(ctx, name)
		if err != nil {
			return err
		}
		diffs = append(diffs, diff.Data)
	}
	warnings, err := repo.PatchInSandbox(ctx, &run.Job, diffs...)
	for _, warning := range warnings {
		t.term.Warnf("--patch: %s", warning)
	}
	return err
}

// patchError is the error for a patch that did not apply in the sandbox. The job's stderr says why, and has been shown unless quiet is set.
func patchError(result *jobs.Result, quiet bool) error {
	if quiet {
		return exit.BadInput(errors.New(strings.TrimSpace(result.Stderr)))
	}
	return &exit.Error{Code: exit.CodeBadInput}
}

// warnOfUncollected names the files that were asked for and are not kept. The server has already validated the globs.
func (t *Target) warnOfUncollected(globs []string, result *jobs.Result, artifacts *Artifacts) {
	if len(globs) == 0 {
		if artifacts.root != nil {
			t.term.Warnf("--artifacts saves nothing without --collect")
		}
		return
	}
	if result.Truncated {
		t.term.Warnf("the output or the collected files passed a limit, so some files may be missing")
	}
	for _, glob := range globs {
		glob = path.Clean(glob)
		// An artifact's path never starts with a slash.
		matches := func(artifact jobs.Artifact) bool {
			return doublestar.MatchUnvalidated(strings.TrimPrefix(glob, "/"), artifact.Path)
		}
		if !slices.ContainsFunc(result.Artifacts, matches) {
			t.term.Warnf("--collect %s kept no file; if it names a directory, write %s", glob, path.Join(glob, "**"))
		}
	}
	t.warnOfUnsaved(len(result.Artifacts), artifacts)
}

// printResult saves a result's files, and then prints it as JSON.
func (t *Target) printResult(ctx context.Context, kiln *client.Client, result jobs.Result, artifacts *Artifacts) error {
	if err := artifacts.Save(ctx, kiln, result); err != nil {
		return err
	}
	return t.term.PrintJSON(result)
}
