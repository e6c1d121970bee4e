package repo

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/bmatcuk/doublestar/v4"

	"example.com/kiln/jobs"
)

// ResolveInputs checks the inputs of a job's set-up against the tree. An input that names a directory
// becomes a glob for the files in it. An input that matches nothing gets a warning, since the cache ignores it.
func (t *Tree) ResolveInputs(job *jobs.Job) (warnings []string, err error) {
	if job.Setup == nil {
		return nil, nil
	}
	setup := *job.Setup
	setup.Inputs = slices.Clone(setup.Inputs)
	for i, input := range setup.Inputs {
		if input != "" && path.Clean(input) == "." {
			setup.Inputs[i] = "**"
		}
	}
	// The rules refuse a glob that would take too long to match.
	probe := jobs.Job{Command: []string{"true"}, Setup: &jobs.Setup{Commands: [][]string{{"true"}}, Inputs: setup.Inputs}}
	if _, err := (jobs.Rules{}).Resolve(probe); err != nil {
		return nil, err
	}
	for i, input := range setup.Inputs {
		glob := path.Clean(input)
		switch {
		case t.hasMatch(glob):
		case t.hasMatch(glob + "/**"):
			setup.Inputs[i] = glob + "/**"
		default:
			warnings = append(warnings, t.describeUnmatched(input))
		}
	}
	job.Setup = &setup
	return warnings, nil
}

func (t *Tree) hasMatch(glob string) bool {
	for name := range t.files {
		if doublestar.MatchUnvalidated(glob, name) {
			return true
		}
	}
	return false
}

func (t *Tree) describeUnmatched(input string) string {
	warning := fmt.Sprintf("the set-up input %q matches no file that is sent, so set-up does not see it and the cache ignores it", input)
	if _, err := os.Lstat(filepath.Join(t.dir, input)); err == nil {
		return warning + "; if git ignores it, track it with `git add -f` or take it out of .gitignore"
	}
	return warning
}
