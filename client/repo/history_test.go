package repo

import (
	"bytes"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// outputIn writes a tree to a new directory, as a sandbox would get it, and runs a script there.
func outputIn(t *testing.T, tree *Tree, script string) string {
	t.Helper()
	root, err := os.OpenRoot(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer root.Close()
	for name, file := range tree.files {
		if err := file.store(root, name); err != nil {
			t.Fatal(err)
		}
	}
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
	cmd.Dir = root.Name()
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Errorf("%s: %v", script, err)
	}
	return string(output)
}

func TestAddGitSendsTheHistoryAndNothingPrivate(t *testing.T) {
	dir := directory(t, commit+`export GIT_COMMITTER_NAME=A GIT_COMMITTER_EMAIL=a@example.com GIT_AUTHOR_NAME=A GIT_AUTHOR_EMAIL=a@example.com
		git init -q -b main lib; cd lib; echo 1 >lib; commit lib; cd ..
		git init -q -b main main; cd main; echo 1 >f; commit one; git tag -am release v1; echo 2 >f; commit two
		git checkout -qb later; echo hunter2 >f; commit hunter2; git tag v2; git checkout -q main
		echo hunter2 >>f; git stash -q; git config uploadpack.allowFilter true
		git worktree add -q --detach ../linked
		git clone -q --depth 1 "file://$PWD" ../shallow; git clone -q --shared . ../shared; git clone -q --filter=blob:none "file://$PWD" ../partial
		git clone -q . ../outer; (cd ../outer; git -c protocol.file.allow=always submodule -q add "$PWD/../lib" lib; commit three; echo 2 >lib/lib)
		git remote add origin https://a:hunter2@example.com; git config credential.helper '!echo hunter2'; git config http.extraHeader hunter2
		mkdir -p .git/hooks; echo hunter2 >.git/hooks/pre-commit; echo 3 >f
		git init -q -b main ../unborn; echo 1 >../unborn/f
		git init -q -b main --object-format=sha256 ../long; cd ../long; echo 1 >f; commit one`)
	const log = "git log --all --format=%s; git status -s"
	for name, c := range map[string]struct{ script, want string }{
		"main":    {"git fsck; git describe --abbrev=0; git branch; git tag; " + log + "; git cat-file --batch-all-objects --batch | grep -ac hunter2 || true", "v1\n* main\nv1\ntwo\none\n M f\n0\n"},
		"linked":  {"git fsck; " + log, "two\none\n"},
		"shallow": {"git fsck; " + log, "two\n"},
		"shared":  {"git fsck; " + log, "two\none\n"},
		"partial": {log, "two\none\n"},
		"outer":   {"git diff --name-only; git -C lib status -s", "lib\n M lib\n"},
		"unborn":  {"git add f; git commit -qm first; " + log, "first\n"},
		"long":    {"git fsck; " + log, "one\n"},
	} {
		tree, again := read(t, filepath.Join(dir, name)), read(t, filepath.Join(dir, name))
		for _, tree := range []*Tree{tree, again} {
			if err := tree.AddGit(t.Context()); err != nil {
				t.Fatalf("%s: %v", name, err)
			}
		}
		if got := outputIn(t, tree, c.script); got != c.want {
			t.Errorf("%s: %q, want %q", name, got, c.want)
		}
		if !maps.Equal(tree.texts(), again.texts()) {
			t.Errorf("%s: the same history gave other files, which would all be sent again", name)
		}
		for path, file := range tree.files {
			if isInGit(path) && (bytes.Contains(file.data, []byte("hunter2")) || bytes.Contains(file.data, []byte(dir))) {
				t.Errorf("%s: %s has %q", name, path, file.data)
			}
		}
	}

	part := read(t, filepath.Join(directory(t, "git init -q; mkdir src; touch src/f"), "src"))
	if err := part.AddGit(t.Context()); err == nil || !strings.Contains(err.Error(), "not the top") {
		t.Errorf("a part of a repository: %v", err)
	}
}
