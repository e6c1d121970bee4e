package repo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// AddGit gives the tree a .git directory, so that `git diff` and tools that take a version from a tag work in the
// sandbox. The tree's directory must be the top of a repository or of a linked worktree. Each submodule gets one too.
//
// The directory is made anew, not copied. It has HEAD, its history, the tags within that history, and an index that
// matches HEAD. It has no remote, setting, hook, stash, reflog or other branch of the original.
func (t *Tree) AddGit(ctx context.Context) error {
	if !hasGit(t.dir) {
		return fmt.Errorf("%s is not the top of a git repository, so it has no .git to send", t.dir)
	}
	whole := &Tree{dir: t.dir, files: maps.Clone(t.files)}
	for _, dir := range t.repositories() {
		if err := whole.addGitOf(ctx, dir); err != nil {
			return fmt.Errorf("cannot send %s: %w", path.Join(dir, ".git"), err)
		}
	}
	t.files = whole.files
	return nil
}

func hasGit(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, ".git"))
	return err == nil
}

// repositories returns the directories of the tree that are the top of a repository.
func (t *Tree) repositories() []string {
	seen, tops := map[string]bool{".": true}, []string{"."}
	for name := range t.files {
		for dir := path.Dir(name); !seen[dir]; dir = path.Dir(dir) {
			seen[dir] = true
			if t.isRealDir(dir) && hasGit(filepath.Join(t.dir, dir)) {
				tops = append(tops, dir)
			}
		}
	}
	slices.Sort(tops)
	return tops
}

// isRealDir says whether no link leads to dir on the disk. A patch can put a directory where the disk
// has a link, and the repository behind that link is no part of the tree.
func (t *Tree) isRealDir(dir string) bool {
	for ; dir != "."; dir = path.Dir(dir) {
		if info, err := os.Lstat(filepath.Join(t.dir, dir)); err != nil || !info.IsDir() {
			return false
		}
	}
	return true
}

// history is what is sent of a repository, apart from its objects.
type history struct {
	// commonDir is the directory that has the objects. A linked worktree shares it with its repository.
	commonDir, objectFormat string
	// branch is the full name of HEAD's branch, or empty if HEAD is detached. commit is empty before the first commit.
	branch, commit string
	// tags has a line for each tag, with its object and its full name.
	tags string
}

func readHistory(ctx context.Context, dir string) (h history, err error) {
	for _, query := range []struct {
		answer *string
		args   []string
	}{
		{&h.commonDir, []string{"rev-parse", "--git-common-dir"}},
		{&h.objectFormat, []string{"rev-parse", "--show-object-format"}},
		{&h.branch, []string{"symbolic-ref", "--quiet", "HEAD"}},
		{&h.commit, []string{"rev-parse", "--quiet", "--verify", "HEAD"}},
	} {
		// Naming .git keeps git from going on to a repository further up if this one is damaged.
		*query.answer, err = gitLine(ctx, dir, append([]string{"--git-dir=.git"}, query.args...)...)
		if ignoreNoMatch(err) != nil {
			return h, err
		}
	}
	if !filepath.IsAbs(h.commonDir) {
		h.commonDir = dir + string(filepath.Separator) + h.commonDir // Cleaning would misread ".." after a link.
	}
	h.commonDir, err = filepath.EvalSymlinks(h.commonDir)
	if err != nil || h.commit == "" {
		return h, err
	}
	tags, err := git(ctx, dir, nil, "--git-dir=.git", "for-each-ref", "--merged", h.commit, "--format=%(objectname) %(refname)", "refs/tags")
	h.tags = string(tags)
	return h, err
}

// addGitOf adds the .git of the repository in one of the tree's directories.
func (t *Tree) addGitOf(ctx context.Context, dir string) error {
	// git refuses another user's repository only when it finds the repository by itself.
	if _, err := git(ctx, filepath.Join(t.dir, dir), nil, "rev-parse", "--git-dir"); err != nil {
		return err
	}
	h, err := readHistory(ctx, filepath.Join(t.dir, dir))
	if err != nil {
		return err
	}
	for name, text := range h.files() {
		t.files[path.Join(dir, ".git", name)] = file{mode: 0o644, data: []byte(text)}
	}
	if h.commit == "" {
		return nil
	}
	return inScratch(ctx, func(scratch string) error {
		if err := h.pack(ctx, scratch); err != nil {
			return err
		}
		return t.addPack(os.DirFS(filepath.Join(scratch, ".git")), path.Join(dir, ".git"))
	}, "--object-format="+h.objectFormat)
}

// files returns the small files of the new .git. Git needs the directories
// objects and refs, and a tree has no empty ones, so each has a file.
func (h history) files() map[string]string {
	config := "[core]\n\trepositoryformatversion = 0\n"
	if h.objectFormat != "sha1" {
		config = "[core]\n\trepositoryformatversion = 1\n[extensions]\n\tobjectformat = " + h.objectFormat + "\n"
	}
	files := map[string]string{
		"config":             config + "[user]\n\tname = sandbox\n\temail = sandbox@localhost\n",
		"HEAD":               "ref: " + h.branch + "\n",
		"packed-refs":        h.tags,
		"objects/info/packs": "",
	}
	if h.branch == "" {
		files["HEAD"] = h.commit + "\n"
	}
	if h.commit == "" {
		files["refs/.keep"] = ""
	} else {
		files[cmp.Or(h.branch, "refs/kiln/head")] = h.commit + "\n"
	}
	return files
}

// pack writes the history's objects and an index into a scratch repository. The original's settings do not apply
// there, so they can neither run a program nor fetch what a partial clone lacks.
func (h history) pack(ctx context.Context, scratch string) error {
	if err := borrowObjects(scratch, h.commonDir); err != nil {
		return err
	}
	shallow, err := os.ReadFile(filepath.Join(h.commonDir, "shallow"))
	if err == nil {
		err = os.WriteFile(filepath.Join(scratch, ".git", "shallow"), shallow, 0o600)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	tips := h.commit + "\n"
	for line := range strings.Lines(h.tags) {
		object, _, _ := strings.Cut(line, " ")
		tips += object + "\n"
	}
	// With one thread, the same history makes the same pack, which then need not be sent again.
	_, err = git(ctx, scratch, []byte(tips),
		"pack-objects", "--quiet", "--revs", "--threads=1", "--delta-base-offset", "--missing=allow-any", ".git/objects/pack/pack")
	if err != nil {
		return err
	}
	_, err = git(ctx, scratch, nil,
		"-c", "core.hooksPath="+os.DevNull, "-c", "core.splitIndex=false", "-c", "index.version=2", "-c", "index.skipHash=false", "read-tree", h.commit)
	return err
}

// addPack adds what pack wrote to the tree, beneath dir.
func (t *Tree) addPack(scratch fs.FS, dir string) error {
	var size int64
	for _, kept := range t.files {
		size += int64(len(kept.data))
	}
	for _, glob := range []string{"index", "shallow", "objects/pack/*.idx", "objects/pack/*.pack"} {
		names, _ := fs.Glob(scratch, glob) // The patterns are valid.
		for _, name := range names {
			info, err := fs.Stat(scratch, name)
			if err != nil {
				return err
			}
			size += info.Size()
			if size > maxTreeBytes {
				return fmt.Errorf("with the history, the files come to more than %d MiB; use a shallow clone, as from `git clone --depth 100`", maxTreeBytes>>20)
			}
			data, err := fs.ReadFile(scratch, name)
			if err != nil {
				return err
			}
			t.files[path.Join(dir, name)] = file{mode: 0o644, data: data}
		}
	}
	if len(t.files) > maxTreeFiles {
		return errTooManyFiles
	}
	return nil
}
