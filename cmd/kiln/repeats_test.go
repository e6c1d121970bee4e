package main

import (
	"os"
	"path/filepath"
	"testing"

	"example.com/kiln/cmd/kiln/internal/exit"
	"example.com/kiln/cmd/kiln/internal/term"
	"example.com/kiln/cmd/kiln/kilntest"
)

func TestAFlagThatCannotAddUpRefusesASecondValue(t *testing.T) {
	for _, args := range [][]string{
		{"run", "--artifacts", "a", "--artifacts", "b", "-"},
		{"audit", "--job", "a", "--job", "b"},
		{"key", "list", "--tenant", "a", "--tenant", "b"},
		{"image", "build", "x", "--recipe", "a", "--recipe", "b"},
		{"serve", "--languages-dir", "a", "--languages-dir", "b"},
	} {
		expect(t, inProcess(t, "", args...), exit.CodeBadInput, `"a" was given already`)
	}
	expect(t, inProcess(t, "", "test", ".", "--patch", "-", "--patch", "-", "--", "true"), exit.CodeBadInput, "only once")
}

func TestSecretKeysAddUp(t *testing.T) {
	serve, _, err := newRootCommand(&term.Terminal{}).Find([]string{"serve"})
	if err != nil {
		t.Fatal(err)
	}
	err = serve.ParseFlags([]string{"--secret-keys", "a,b", "--secret-keys", "c"})
	if got := serve.Flag("secret-keys").Value.String(); err != nil || got != "a,b,c" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestKilnTestUsesEveryInputOrSaysWhyNot(t *testing.T) {
	stack := kilntest.Up(t, "--setup-cache-dir", t.TempDir())
	dir := writeRepository(t, map[string]string{"f": "1\n"})
	if err := os.Mkdir(filepath.Join(dir, "deps"), 0o700); err != nil {
		t.Fatal(err)
	}
	first := writeFile(t, "a,b.diff", "--- a/f\n+++ b/f\n@@ -1 +1 @@\n-1\n+2\n")
	const second = "--- a/f\n+++ b/f\n@@ -1 +1 @@\n-2\n+3\nBinary files a/logo and b/logo differ\n"
	const script = `cat f made; mkdir out; for name in a out/b; do echo "<testsuite><testcase name='$name'/></testsuite>" >$name.xml; done`
	for _, version := range []string{"old\n", "new\n"} {
		if err := os.WriteFile(filepath.Join(dir, "deps", "lock"), []byte(version), 0o600); err != nil {
			t.Fatal(err)
		}
		command := stack.Command("test", dir, "--patch", first, "--patch", "-", "--junit", "a.xml", "--junit", "./out/*.xml", "--collect", "out",
			"--setup", "cp deps/lock made", "--setup-input", "./deps/", "--setup-input", "absent", "--", "sh", "-c", script).WithStdin(second)
		command.Env = append(command.Env, "XDG_CACHE_HOME="+t.TempDir())
		output := expect(t, command.Run(t), 0, "--patch -: left out", `"absent" matches no file`, "write out/**", "2 passed")
		if output.Stdout != "3\n"+version {
			t.Errorf("got %q", output.Stdout)
		}
	}

	command := stack.Command("test", dir, "--", "cat", "f")
	command.Env = append(command.Env, "XDG_CACHE_HOME="+t.TempDir(), "KILN_PATCH="+first)
	if output := expect(t, command.Run(t), 0); output.Stdout != "2\n" {
		t.Errorf("with KILN_PATCH, got %q", output.Stdout)
	}
}
