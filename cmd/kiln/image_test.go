package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"example.com/kiln/sandbox/image"
	"example.com/kiln/sandbox/sandboxtest"
)

func TestImageCommands(t *testing.T) {
	if _, err := exec.LookPath("mkfs.erofs"); err != nil {
		sandboxtest.Missing(t, "mkfs.erofs is not installed: run deploy/setup worker")
	}
	root := t.TempDir()
	if err := os.WriteFile(filepath.Join(root, "file"), nil, 0o644); err != nil {
		t.Fatal(err)
	}
	t.Setenv("KILN_IMAGE_DIR", t.TempDir())
	for _, step := range []struct {
		args string
		code int
		want string
	}{
		{"add app " + root + " --env A=1,2", 0, `^app@sha256:[0-9a-f]{64}\n$`},
		{"list", 0, `(?s)app +sha256:.*base +- +- +on first use +built-in`},
		{"list --json", 0, `"env":\["A=1,2"\]`},
		{"add App " + root, exitBadInput, "not an image name"},
		{"add app ./absent", exitBadInput, "no such file"},
		{"build app", exitBadInput, "not one of the built-in images"},
		{"build new --recipe " + filepath.Join(root, "absent"), exitBadInput, "no such file"},
		{"build new --recipe " + writeFile(t, "empty.yaml", "# Nothing.\n"), exitBadInput, "the file is empty"},
		{"build new --recipe " + writeFile(t, "two.yaml", "from: app\n---\napt: [tree]\n"), exitBadInput, "a second document"},
		{"rm app", 0, "^$"},
		{"rm app", exitBadInput, "no such image: app"},
		{"lsit", exitBadInput, "unknown command"},
	} {
		var output strings.Builder
		code := execute(t.Context(), &terminal{stdout: &output, stderr: &output}, strings.Fields("image "+step.args))
		if code != step.code || !regexp.MustCompile(step.want).MatchString(output.String()) {
			t.Errorf("kiln image %s: exit %d with %q, want %d with %s", step.args, code, output.String(), step.code, step.want)
		}
	}
}

func TestFlagsAddToARecipe(t *testing.T) {
	file := filepath.Join(t.TempDir(), "recipe.yaml")
	if err := os.WriteFile(file, []byte("pip: [sympy]"), 0o644); err != nil {
		t.Fatal(err)
	}
	got, err := readRecipe(file, image.Recipe{Pip: []string{"six>=1,<2"}})
	if diff := cmp.Diff(image.Recipe{From: "base", Pip: []string{"sympy", "six>=1,<2"}}, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}
