package repo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Patch applies a unified diff to the tree, as `git apply` would. The directory is not touched.
func (t *Tree) Patch(ctx context.Context, diff []byte) error {
	diff, err := asSaved(diff)
	if err != nil || len(bytes.TrimSpace(diff)) == 0 {
		return err // No change is a fair attempt.
	}
	// The diff and the files may disagree only on how lines end.
	if err := t.apply(ctx, diff, false); err != nil && t.apply(ctx, toLF(diff), true) != nil {
		return fmt.Errorf("the patch does not apply: %w", whyRefused(diff, err))
	}
	return nil
}

var (
	headerEndingInCR = regexp.MustCompile(`\+\+\+ [^\r\n]*\r@@ |diff --git [^\r\n]*\r[^\n]`)
	changeHeader     = regexp.MustCompile(`(?m)^(diff --git |@@ -)`)
)

// whyRefused names the causes for which git says only that it found no patch.
func whyRefused(diff []byte, complaint error) error {
	switch {
	case headerEndingInCR.Match(diff):
		// They cannot be converted, since a CR may also be part of a file's line.
		return errors.New("its lines end in CR alone; save it with LF or CRLF")
	case !changeHeader.Match(diff):
		return errors.New("it holds no unified diff; make one with `git diff` or `diff -u`")
	}
	return complaint
}

// asSaved undoes what shells, editors and models do to a diff.
func asSaved(diff []byte) ([]byte, error) {
	diff, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), diff)
	// No tool ends the diff's own headers so, whatever the files' lines end in.
	if regexp.MustCompile(`(?m)^(diff --git|\+\+\+) .*\r$`).Match(diff) {
		diff = toLF(diff)
	}
	if len(diff) > 0 && !bytes.HasSuffix(diff, []byte("\n")) {
		diff = append(slices.Clip(diff), '\n')
	}
	return diff, err
}

var lf, crlf = []byte("\n"), []byte("\r\n")

func toLF(text []byte) []byte { return bytes.ReplaceAll(text, crlf, lf) }

func isCRLF(text []byte) bool {
	lines := bytes.Count(text, lf)
	return lines > 0 && bytes.Count(text, crlf) == lines
}

var (
	// namePair matches the two names in a file's header.
	namePair = regexp.MustCompile(`(?m)^diff --git (\S+) (\S+)$|^--- ([^\t\n]+).*\n\+\+\+ ([^\t\n]+).*\n@@ `)
	prefixed = regexp.MustCompile(`^"?\w/`)
)

// stripOption says whether a diff's names start with a part such as a/ and b/. Were one
// assumed where there is none, a new file would be made outside its directory.
func stripOption(diff []byte) string {
	for _, pair := range namePair.FindAllStringSubmatch(string(diff), -1) {
		before, after := pair[1]+pair[3], pair[2]+pair[4]
		_, restBefore, _ := strings.Cut(before, "/")
		_, restAfter, _ := strings.Cut(after, "/")
		switch {
		case prefixed.MatchString(before), prefixed.MatchString(after), before != after && restBefore != "" && restBefore == restAfter:
			return "-p1"
		case before == after, before == os.DevNull, after == os.DevNull, path.Dir(before) == path.Dir(after):
			return "-p0"
		}
	}
	return "-p1"
}

// apply patches the tree. With asLF, a file whose lines all end in CRLF is patched as if they did not.
func (t *Tree) apply(ctx context.Context, diff []byte, asLF bool) error {
	strip := stripOption(diff)
	return inScratch(ctx, func(dir string) error {
		root, err := os.OpenRoot(dir)
		if err != nil {
			return err
		}
		defer root.Close()
		names, err := touchedBy(ctx, dir, diff, strip)
		if err != nil {
			return err
		}
		converted := map[string]bool{}
		for _, name := range names {
			before, exists := t.files[name]
			if !exists {
				continue
			}
			if asLF && isCRLF(before.data) {
				before.data, converted[name] = toLF(before.data), true
			}
			if err := before.store(root, name); err != nil {
				return err
			}
		}
		if _, err := git(ctx, dir, diff, "apply", strip, "--whitespace=nowarn", "-"); err != nil {
			return err
		}
		room := int64(maxTreeBytes)
		for _, name := range names {
			if err := t.load(root, name, &room); err != nil {
				return err
			}
			if after, exists := t.files[name]; exists && converted[name] {
				t.files[name] = file{mode: after.mode, data: bytes.ReplaceAll(after.data, lf, crlf)}
			}
		}
		return nil
	})
}

// touchedBy returns the names that a diff reads or writes.
func touchedBy(ctx context.Context, dir string, diff []byte, strip string) ([]string, error) {
	var names []string
	// Of a file that is renamed, each direction gives one name.
	for _, direction := range []string{"--no-reverse", "--reverse"} {
		output, err := git(ctx, dir, diff, "apply", strip, direction, "--numstat", "-z", "-")
		if err != nil {
			return nil, err
		}
		for line := range strings.SplitSeq(string(output), "\x00") {
			if fields := strings.SplitN(line, "\t", 3); len(fields) == 3 {
				names = append(names, fields[2])
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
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
