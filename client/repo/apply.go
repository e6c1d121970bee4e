package repo

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"example.com/kiln/client/repo/internal/diff"
)

// maxSteps bounds how often git is run for one patch.
const maxSteps = 2000

// noConversion keeps a .gitattributes that the patch touches from changing the bytes of other files.
const noConversion = "* -text -eol -filter -ident -working-tree-encoding\n"

// scratch is a repository that has only the files which a patch touches.
type scratch struct {
	root  *os.Root
	strip string
	// asLF converts each file whose lines all end in CRLF to LF before patching, and back afterwards.
	asLF bool
}

// apply patches the tree, which stays as it is if that fails.
func (t *Tree) apply(ctx context.Context, files []diff.File, asLF bool) error {
	return inScratch(ctx, func(dir string) error {
		root, err := os.OpenRoot(dir)
		if err != nil {
			return err
		}
		defer root.Close()
		return t.applyIn(ctx, scratch{root: root, strip: stripOption(files), asLF: asLF}, files)
	})
}

func (t *Tree) applyIn(ctx context.Context, s scratch, files []diff.File) error {
	if err := checkBinaries(files); err != nil {
		return err
	}
	targets, err := s.names(ctx, files, "--no-reverse")
	if err != nil {
		return err
	}
	sources, err := s.names(ctx, files, "--reverse")
	if err != nil {
		return err
	}
	if err := t.checkCopies(files, targets); err != nil {
		return err
	}
	if err := t.checkProse(files, targets); err != nil {
		return err
	}
	touched := slices.Compact(slices.Sorted(slices.Values(slices.Concat(sources, targets))))
	converted, err := s.fill(t, touched)
	if err != nil {
		return err
	}
	err = forEachStep(files, targets, func(files []diff.File, targets []string) error { return s.applyStep(ctx, files, targets) })
	if err != nil {
		return err
	}

	for i, change := range files {
		converted[targets[i]] = converted[targets[i]] || converted[change.Source]
	}
	patched := &Tree{files: maps.Clone(t.files)}
	if err := patched.load(s.root, touched); err != nil {
		return err
	}
	for name, wasCRLF := range converted {
		if after, exists := patched.files[name]; exists && wasCRLF {
			patched.files[name] = file{mode: after.mode, data: bytes.ReplaceAll(after.data, lf, crlf)}
		}
	}
	t.files = patched.files
	return nil
}

// names returns each file's name after the diff or, with the direction --reverse, before it.
func (s scratch) names(ctx context.Context, files []diff.File, direction string) ([]string, error) {
	output, err := s.gitApply(ctx, files, direction, "--numstat", "-z")
	if err != nil {
		return nil, err
	}
	var names []string
	for line := range strings.SplitSeq(string(output), "\x00") {
		if fields := strings.SplitN(line, "\t", 3); len(fields) == 3 {
			names = append(names, fields[2])
		}
	}
	if len(names) != len(files) {
		return nil, fmt.Errorf("it has the headers of %d files, and git reads %d", len(files), len(names))
	}
	return names, nil
}

// fill writes the named files of a tree, and returns those whose line endings it converted.
func (s scratch) fill(tree *Tree, names []string) (converted map[string]bool, err error) {
	attributes := file{mode: 0o644, data: []byte(noConversion)}
	if err := attributes.store(s.root, ".git/info/attributes"); err != nil {
		return nil, err
	}
	converted = map[string]bool{}
	for _, name := range names {
		before, exists := tree.files[name]
		if !exists {
			continue
		}
		if s.asLF && isCRLF(before.data) {
			before.data = toLF(before.data)
			converted[name] = true
		}
		if err := before.store(s.root, name); err != nil {
			return nil, err
		}
	}
	return converted, nil
}

// forEachStep passes a series to apply one commit at a time. Given all at once, git
// would keep a file that a later commit deletes, and rename a file's old content.
func forEachStep(files []diff.File, targets []string, apply func(files []diff.File, targets []string) error) error {
	starts := stepStarts(files, targets)
	if len(starts) > maxSteps {
		return fmt.Errorf("it is a series of more than %d diffs", maxSteps)
	}
	for i, start := range starts {
		end := len(files)
		if i+1 < len(starts) {
			end = starts[i+1]
		}
		if err := apply(files[start:end], targets[start:end]); err != nil {
			return err
		}
	}
	return nil
}

// stepStarts returns the index of each file that starts a commit or, where
// diffs were joined without messages, builds on a change that came before it.
func stepStarts(files []diff.File, targets []string) []int {
	var starts []int
	written, edited := map[string]bool{}, map[string]bool{}
	for i, change := range files {
		// Within one diff a copy is of the old content, and two files may swap their names.
		renamesEdited := !change.IsCopy && edited[change.Source]
		if i == 0 || change.StartsCommit || written[targets[i]] || renamesEdited {
			starts = append(starts, i)
			written, edited = map[string]bool{}, map[string]bool{}
		}
		written[targets[i]] = true
		edited[targets[i]] = change.Source == ""
	}
	return starts
}

func (s scratch) applyStep(ctx context.Context, files []diff.File, targets []string) error {
	var forGit []diff.File
	for i, change := range files {
		if !change.DeletesBinary {
			forGit = append(forGit, change)
		} else if err := s.root.Remove(targets[i]); err != nil {
			return err
		}
	}
	if len(forGit) == 0 {
		return nil
	}
	_, err := s.gitApply(ctx, forGit, append(contextOptions(forGit), "--whitespace=nowarn")...)
	return err
}

// contextOptions returns the option that git needs if a hunk lacks context.
func contextOptions(files []diff.File) []string {
	if slices.ContainsFunc(files, func(change diff.File) bool { return change.Unanchored }) {
		return []string{"--unidiff-zero"}
	}
	return nil
}

func joinDiffs(files []diff.File) (text []byte) {
	for _, change := range files {
		// Without the empty line, git would join a header that has no hunks to the names of the next plain diff.
		text = append(append(text, change.Text...), '\n')
	}
	return text
}

func (s scratch) gitApply(ctx context.Context, files []diff.File, options ...string) ([]byte, error) {
	text := joinDiffs(files)
	if s.asLF {
		text = toLF(text)
	}
	return git(ctx, s.root.Name(), text, slices.Concat([]string{"apply", s.strip}, options, []string{"-"})...)
}

// store writes the file beneath root.
func (f file) store(root *os.Root, name string) error {
	if err := root.MkdirAll(path.Dir(name), 0o755); err != nil {
		return err
	}
	if f.mode.Type() == fs.ModeSymlink {
		return root.Symlink(string(f.data), name)
	}
	return root.WriteFile(name, f.data, f.mode)
}
