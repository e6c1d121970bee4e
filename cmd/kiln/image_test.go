package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"example.com/kiln/cmd/kiln/internal/exit"
	"example.com/kiln/cmd/kiln/internal/term"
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
		{"add App " + root, exit.CodeBadInput, "not an image name"},
		{"add app ./absent", exit.CodeBadInput, "no such file"},
		{"build app", exit.CodeBadInput, "not one of the built-in images"},
		{"build new --recipe " + filepath.Join(root, "absent"), exit.CodeBadInput, "no such file"},
		{"build new --recipe " + writeFile(t, "empty.yaml", "# Nothing.\n"), exit.CodeBadInput, "the file is empty"},
		{"build new --recipe " + writeFile(t, "two.yaml", "from: app\n---\napt: [tree]\n"), exit.CodeBadInput, "a second document"},
		{"rm app", 0, "^$"},
		{"rm app", exit.CodeBadInput, "no such image: app"},
		{"lsit", exit.CodeBadInput, "unknown command"},
	} {
		var output strings.Builder
		code := execute(t.Context(), &term.Terminal{Stdout: &output, Stderr: &output}, strings.Fields("image "+step.args))
		if code != step.code || !regexp.MustCompile(step.want).MatchString(output.String()) {
			t.Errorf("kiln image %s: exit %d with %q, want %d with %s", step.args, code, output.String(), step.code, step.want)
		}
	}
}
