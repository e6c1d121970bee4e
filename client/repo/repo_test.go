package repo

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

// directory makes one with a shell script.
func directory(t *testing.T, script string) string {
	t.Helper()
	dir := t.TempDir()
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return dir
}

func read(t *testing.T, dir string) *Tree {
	t.Helper()
	tree, err := Read(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}
	return tree
}

func (t *Tree) names() string { return strings.Join(slices.Sorted(maps.Keys(t.files)), " ") }

func TestReadHonoursGitignore(t *testing.T) {
	const files = `mkdir -p src/build; printf '*.log\n!keep.log\n' >.gitignore; echo build/ >src/.gitignore
		touch a.log keep.log src/é.py src/build/out; ln -s /etc/passwd link; mkfifo fifo;`
	const plain = ".gitignore keep.log link src/.gitignore src/é.py"
	for name, c := range map[string]struct{ script, within, want string }{
		"no repository":   {files, "", plain},
		"a repository":    {files + "git init -q", "", plain},
		"tracked anyway":  {files + "git init -q; touch gone; git add -f a.log gone; rm gone", "", ".gitignore a.log keep.log link src/.gitignore src/é.py"},
		"a subdirectory":  {files + "git init -q; touch src/b.log", "src", ".gitignore é.py"},
		"an ignored part": {files + "git init -q", "src/build", "out"},
		"a refused one":   {files + "git init -q; git config core.repositoryformatversion 99; touch secret; echo secret >.git/info/exclude", "", plain},
		"a part of that":  {files + "git init -q; git config core.repositoryformatversion 99; touch src/b.log src/secret; echo /src/secret >.git/info/exclude", "src", ".gitignore é.py"},
		"a nested one":    {files + "git init -q; git init -q sub; touch sub/x", "", plain + " sub/x"},
	} {
		if got := read(t, filepath.Join(directory(t, c.script), c.within)).names(); got != c.want {
			t.Errorf("%s: %s", name, got)
		}
	}
}

const everyKind = `diff --git a/a b/a
--- a/a
+++ b/a
@@ -1 +1 @@
-one
+two
diff --git a/old b/new
similarity index 100%
rename from old
rename to new
diff --git a/run b/run
old mode 100644
new mode 100755
diff --git a/gone b/gone
deleted file mode 100644
--- a/gone
+++ /dev/null
@@ -1 +0,0 @@
-x
diff --git a/d/added b/d/added
new file mode 100644
--- /dev/null
+++ b/d/added
@@ -0,0 +1 @@
+y
`

func TestPatchHoweverItWasSaved(t *testing.T) {
	dir := directory(t, "echo one >a; echo x >gone; touch old run same")
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(everyKind, "\n", "\r\n"))
	for name, saved := range map[string]string{
		"plain": everyKind, "no last newline": strings.TrimSpace(everyKind), "BOM": "\ufeff" + everyKind, "PowerShell": wide,
		"no prefixes": strings.NewReplacer(" a/", " ", " b/", " ").Replace(everyKind), "in a chat": "Here it is:\n```diff\n" + everyKind + "```\n",
	} {
		tree := read(t, dir)
		before := base{Sums: map[string]string{}}
		for name, file := range tree.files {
			before.Sums[name] = file.sum()
		}
		if err := tree.Patch(t.Context(), []byte(saved)); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		changed, removed := tree.since(before)
		if !slices.Equal(changed, []string{"a", "d/added", "new", "run"}) || !slices.Equal(removed, []string{"gone", "old"}) ||
			string(tree.files["a"].data) != "two\n" || tree.files["run"].mode != 0o755 {
			t.Errorf("%s: changed %q, removed %q", name, changed, removed)
		}
	}
	if kept, _ := os.ReadFile(filepath.Join(dir, "a")); string(kept) != "one\n" {
		t.Error("the directory was changed")
	}
}

func TestPatchFindsItsFileAndKeepsItsLineEndings(t *testing.T) {
	dir := directory(t, `mkdir src; printf 'one\n' >src/unix; printf 'one\r\n' >src/dos`)
	const hunk, windowsHunk = "\n@@ -1 +1 @@\n-one\n+two\n", "\n@@ -1 +1 @@\n-one\r\n+two\r\n"
	for _, c := range []struct{ diff, name, want string }{
		{"--- a/src/dos\n+++ b/src/dos" + hunk, "src/dos", "two\r\n"},
		{"--- a/src/dos\n+++ b/src/dos" + windowsHunk, "src/dos", "two\r\n"},
		{strings.ReplaceAll("--- a/src/dos\n+++ b/src/dos"+hunk, "\n", "\r\n"), "src/dos", "two\r\n"},
		{"--- a/src/unix\n+++ b/src/unix" + windowsHunk, "src/unix", "two\n"},
		{"--- src/unix.orig\t2026-01-31\n+++ src/unix\t2026-02-01" + hunk, "src/unix", "two\n"},
		{"--- old/src/unix\n+++ new/src/unix" + hunk, "src/unix", "two\n"},
		{"--- /dev/null\n+++ src/new\n@@ -0,0 +1 @@\n+two\n", "src/new", "two\n"},
	} {
		tree := read(t, dir)
		if err := tree.Patch(t.Context(), []byte(c.diff)); err != nil || string(tree.files[c.name].data) != c.want {
			t.Errorf("%q: %v; %s holds %q", c.diff, err, c.name, tree.files[c.name].data)
		}
	}
}

func TestBadPatchesAreRefused(t *testing.T) {
	tree := read(t, directory(t, "echo other >a"))
	const fitting = "--- a/a\n+++ b/a\n@@ -1 +1 @@\n-other\n+two\n"
	withCR := strings.NewReplacer("\n", "\r").Replace
	for _, c := range []struct{ diff, cause string }{
		{everyKind, "gone"},
		{"just words\n", "no unified diff"},
		{"1c1\n< other\n---\n> two\n", "no unified diff"},
		{"--- /dev/null\n+++ b/../outside\n@@ -0,0 +1 @@\n+y\n", "outside"},
		{withCR(fitting), "CR alone"},
		{withCR(everyKind), "CR alone"},
		{"Here it is:\n" + withCR("diff --git a/a b/a\nold mode 100644\nnew mode 100755") + "\n", "CR alone"},
	} {
		if err := tree.Patch(t.Context(), []byte(c.diff)); err == nil || !strings.Contains(err.Error(), c.cause) || tree.names() != "a" {
			t.Errorf("%.30q: %v, want %q; files: %s", c.diff, err, c.cause, tree.names())
		}
	}
}
