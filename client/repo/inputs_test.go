package repo

import (
	"strings"
	"testing"

	"example.com/kiln/jobs"
)

func TestSetupInputsAreFittedToTheTree(t *testing.T) {
	tree := read(t, directory(t, "mkdir -p deps/a vendor; touch deps/a/x lock ignored vendor/y; printf 'ignored\nvendor\n' >.gitignore"))
	for _, c := range []struct{ input, want, warning string }{
		{"lock", "lock", ""},
		{"./l*", "./l*", ""},
		{"deps", "deps/**", ""},
		{"./deps/", "deps/**", ""},
		{"deps/*", "deps/*/**", ""},
		{"./", "**", ""},
		{"*.toml", "*.toml", "matches no file"},
		{"ignored", "ignored", "git add -f"},
		{"vendor/", "vendor/", "git add -f"},
	} {
		job := jobs.Job{Setup: &jobs.Setup{Inputs: []string{c.input}}}
		warnings, err := tree.ResolveInputs(&job)
		said := strings.Join(warnings, "\n")
		if err != nil || job.Setup.Inputs[0] != c.want || !strings.Contains(said, c.warning) || c.warning == "" && said != "" {
			t.Errorf("%s became %s: %q, %v", c.input, job.Setup.Inputs[0], said, err)
		}
	}
	costly := jobs.Job{Setup: &jobs.Setup{Inputs: []string{strings.Repeat("{,}", 80) + "x"}}}
	if _, err := tree.ResolveInputs(&costly); err == nil || !strings.Contains(err.Error(), "maximum") {
		t.Errorf("a costly glob gave %v", err)
	}
}
