package repo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"example.com/kiln/client"
	"example.com/kiln/client/repo/internal/diff"
)

// Baseline is a state of a working directory, against which a held sandbox's changes can be given as a patch.
// It keeps the files in a temporary directory until it is closed. Diff may be called from several goroutines.
//
// The patch is made by the local git. The sandbox needs no git, only sh, find, xargs, tar and gzip.
type Baseline struct {
	// dir is a scratch repository in which commit has the files.
	dir, commit string
	sums        map[string]string
}

// NewBaseline returns the baseline of a sandbox that starts with the files of a tree, or with none if the tree is nil.
func NewBaseline(ctx context.Context, tree *Tree) (*Baseline, error) {
	b, files := &Baseline{sums: map[string]string{}}, map[string]file{}
	if tree != nil {
		files = maps.Clone(tree.files)
	}
	maps.DeleteFunc(files, func(name string, _ file) bool { return isInGit(name) })
	for name, file := range files {
		b.sums[name] = file.sum()
	}
	var err error
	b.dir, err = newScratch(ctx)
	if err != nil {
		return nil, err
	}
	b.commit, err = storeCommit(ctx, b.dir, "", files, nil)
	if err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

// CaptureBaseline returns a baseline of the files that a held sandbox's working directory has now.
func CaptureBaseline(ctx context.Context, kiln *client.Client, sandbox string) (*Baseline, error) {
	files, _, err := readChanges(ctx, kiln, sandbox, nil)
	if err != nil {
		return nil, err
	}
	return NewBaseline(ctx, &Tree{files: files})
}

// Close removes the baseline's files.
func (b *Baseline) Close() error { return os.RemoveAll(b.dir) }

// Diff returns what has changed in a held sandbox's working directory, as a patch for `git apply`. The patch has new,
// deleted and binary files, links and modes, and is valid UTF-8. It leaves out the new files that .gitignore names.
func (b *Baseline) Diff(ctx context.Context, kiln *client.Client, sandbox string) (patch []byte, err error) {
	changed, removed, err := readChanges(ctx, kiln, sandbox, b.sums)
	if err != nil {
		return nil, err
	}
	err = inScratch(ctx, func(dir string) error {
		if err := borrowObjects(dir, filepath.Join(b.dir, ".git")); err != nil {
			return err
		}
		after, err := storeCommit(ctx, dir, b.commit, changed, removed)
		if err != nil {
			return err
		}
		patch, err = diffCommits(ctx, dir, b.commit, after)
		return err
	})
	if len(patch) > diff.MaxBytes {
		return nil, fmt.Errorf("the patch is larger than %d MiB; add what it does not need to .gitignore", diff.MaxBytes>>20)
	}
	return patch, err
}

func isInGit(name string) bool { return strings.Contains("/"+name+"/", "/.git/") }

// storeCommit stores a commit in a scratch repository, and returns its id. The files never reach
// the disk under their own names, and no attribute or filter changes their bytes.
func storeCommit(ctx context.Context, dir, parent string, changed map[string]file, removed []string) (string, error) {
	var stream []io.Reader
	add := func(format string, args ...any) {
		stream = append(stream, strings.NewReader(fmt.Sprintf(format, args...)))
	}
	add("commit refs/kiln/files\ncommitter kiln <> 0 +0000\ndata 0\n")
	if parent != "" {
		add("from %s\n", parent)
	}
	for _, name := range removed {
		add("D %s\n", quoteForGit(name))
	}
	for _, name := range slices.Sorted(maps.Keys(changed)) {
		file := changed[name]
		mode := fmt.Sprintf("100%o", file.mode.Perm())
		if file.mode.Type() == fs.ModeSymlink {
			mode = "120000"
		}
		add("M %s inline %s\ndata %d\n", mode, quoteForGit(name), len(file.data))
		stream = append(stream, bytes.NewReader(file.data))
	}
	err := runGit(ctx, dir, io.MultiReader(stream...), io.Discard,
		"-c", "core.hooksPath="+os.DevNull, "-c", "core.ignoreCase=false", "-c", "pack.compression=1", "fast-import", "--quiet", "--depth=0")
	if err != nil {
		return "", err
	}
	return gitLine(ctx, dir, "rev-parse", "refs/kiln/files")
}

var gitEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

func quoteForGit(name string) string { return `"` + gitEscapes.Replace(name) + `"` }

// diffCommits returns a patch that is valid UTF-8, so that it can pass through JSON. A text file in another encoding is given as binary.
func diffCommits(ctx context.Context, dir, before, after string) ([]byte, error) {
	args := []string{"-c", "core.quotePath=true", "diff-tree", "--patch", "--binary", "--no-renames", before, after}
	text, err := git(ctx, dir, nil, args...)
	if err != nil || utf8.Valid(text) {
		return text, err
	}
	if err := os.WriteFile(filepath.Join(dir, ".gitattributes"), []byte("* -diff\n"), 0o600); err != nil {
		return nil, err
	}
	binary, err := git(ctx, dir, nil, args...)
	if err != nil {
		return nil, err
	}
	// No line of a hunk starts like a header.
	header := []byte("\ndiff --git ")
	files, binaryFiles := bytes.Split(text, header), bytes.Split(binary, header)
	if len(files) != len(binaryFiles) {
		return binary, nil
	}
	for i := range files {
		if !utf8.Valid(files[i]) {
			files[i] = binaryFiles[i]
		}
	}
	return bytes.Join(files, header), nil
}
