package repo

import (
	"bytes"
	"context"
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
	if err := t.apply(ctx, diff); err != nil {
		return fmt.Errorf("the patch does not apply: %w", err)
	}
	return nil
}

// asSaved undoes what shells, editors and models do to a diff.
func asSaved(diff []byte) ([]byte, error) {
	diff, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), diff)
	// No tool ends the diff's own headers so, whatever the files' lines end in.
	if regexp.MustCompile(`(?m)^(diff --git|\+\+\+) .*\r$`).Match(diff) {
		diff = bytes.ReplaceAll(diff, []byte("\r\n"), []byte("\n"))
	}
	if len(diff) > 0 && !bytes.HasSuffix(diff, []byte("\n")) {
		diff = append(slices.Clip(diff), '\n')
	}
	return diff, err
}

func (t *Tree) apply(ctx context.Context, diff []byte) error {
	return inScratch(ctx, func(dir string) error {
		root, err := os.OpenRoot(dir)
		if err != nil {
			return err
		}
		defer root.Close()
		names, err := touchedBy(ctx, dir, diff)
		if err != nil {
			return err
		}
		for _, name := range names {
			if err := t.store(root, name); err != nil {
				return err
			}
		}
		if _, err := git(ctx, dir, diff, "apply", "--whitespace=nowarn", "-"); err != nil {
			return err
		}
		room := int64(maxTreeBytes)
		for _, name := range names {
			if err := t.load(root, name, &room); err != nil {
				return err
			}
		}
		return nil
	})
}

// touchedBy returns the names that a diff reads or writes.
func touchedBy(ctx context.Context, dir string, diff []byte) ([]string, error) {
	var names []string
	// Of a file that is renamed, each direction gives one name.
	for _, direction := range []string{"--no-reverse", "--reverse"} {
		output, err := git(ctx, dir, diff, "apply", direction, "--numstat", "-z", "-")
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

// store writes one of the tree's files beneath root, if there is one of that name.
func (t *Tree) store(root *os.Root, name string) error {
	stored, exists := t.files[name]
	if !exists {
		return nil
	}
	if err := root.MkdirAll(path.Dir(name), 0o755); err != nil {
		return err
	}
	if stored.mode.Type() == fs.ModeSymlink {
		return root.Symlink(string(stored.data), name)
	}
	return root.WriteFile(name, stored.data, stored.mode)
}
