package repo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"example.com/kiln/client/repo/internal/diff"
)

// patchTimeout bounds git's search for where hunks fit, which may scan a whole file for each hunk.
const patchTimeout = 2 * time.Minute

// Patch applies all of a unified diff to the tree, or none of it. The directory is not touched.
// It refuses a diff that mentions a change without containing it; Apply takes the rest of such a diff.
func (t *Tree) Patch(ctx context.Context, diff []byte) error {
	parsed, err := parsePatch(diff)
	if err != nil {
		return notApplied(err)
	}
	if leftOut := parsed.LeftOut.List(); len(leftOut) > 0 {
		return notApplied(errors.New(strings.Join(leftOut, "\n")))
	}
	return t.patch(ctx, parsed.Files)
}

// Apply is like Patch, but leaves out the changes that a diff only mentions, such as that
// of a binary file. The warnings name those, and any line that could be read in two ways.
func (t *Tree) Apply(ctx context.Context, diff []byte) (warnings []string, err error) {
	parsed, err := parsePatch(diff)
	if err != nil {
		return nil, notApplied(err)
	}
	if err := t.patch(ctx, parsed.Files); err != nil {
		return nil, err
	}
	return warningsOf(parsed), nil
}

func warningsOf(parsed *diff.Diff) (warnings []string) {
	for _, change := range parsed.LeftOut.List() {
		warnings = append(warnings, "left out: "+change)
	}
	return append(warnings, parsed.Warnings.List()...)
}

func notApplied(cause error) error { return fmt.Errorf("the patch does not apply: %w", cause) }

func (t *Tree) patch(ctx context.Context, files []diff.File) error {
	if len(files) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, patchTimeout, fmt.Errorf("it takes longer than %s", patchTimeout))
	defer cancel()
	err := t.apply(ctx, files, false)
	if err == nil {
		return nil
	}
	// The diff and the files may disagree only on how lines end.
	if retryErr := t.apply(ctx, files, true); retryErr == nil {
		return nil
	}
	if ctx.Err() != nil {
		return notApplied(context.Cause(ctx))
	}
	return notApplied(err)
}

var (
	headerEndingInCR   = regexp.MustCompile(`\+\+\+ [^\r\n]*\r@@ |diff --git [^\r\n]*\r[^\n]`)
	headerEndingInCRLF = regexp.MustCompile(`(?m)^diff --git .*\r$|^\+\+\+ .*\r\n@@ `)
)

func parsePatch(saved []byte) (*diff.Diff, error) {
	if len(saved) > diff.MaxBytes {
		return nil, fmt.Errorf("it is larger than %d MiB", diff.MaxBytes>>20)
	}
	text, err := normalize(saved)
	switch {
	case err != nil:
		return nil, err
	case len(bytes.TrimSpace(text)) == 0:
		return &diff.Diff{}, nil // An empty patch is valid, and changes nothing.
	}
	parsed, err := diff.Parse(string(text))
	if (err != nil || len(parsed.Files) == 0) && headerEndingInCR.Match(text) {
		// The line endings cannot be converted, since a CR may also be part of a file's line.
		return nil, errors.New("its lines end in CR alone; save it with LF or CRLF")
	}
	return parsed, err
}

// normalize undoes what shells and editors do to a diff: a byte-order mark, UTF-16, CRLF, or a missing last line ending.
func normalize(text []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	if err != nil {
		return nil, err
	}
	// No diff tool ends its headers in CRLF, even for CRLF files. If they do, the whole diff was converted.
	if bytes.Contains(text, crlf) && headerEndingInCRLF.Match(text) {
		text = toLF(text)
		if !bytes.HasSuffix(text, lf) {
			text = bytes.TrimSuffix(text, cr)
		}
	}
	return endLastLine(text), nil
}

// endLastLine adds the line ending that a last line may lack, using the same one as the line before.
func endLastLine(text []byte) []byte {
	whole := text[:bytes.LastIndexByte(text, '\n')+1]
	switch {
	case len(whole) == len(text):
		return text
	case bytes.HasSuffix(whole, crlf) && !bytes.HasSuffix(text, cr):
		return slices.Concat(text, crlf)
	}
	return slices.Concat(text, lf)
}

var cr, lf, crlf = []byte("\r"), []byte("\n"), []byte("\r\n")

func toLF(text []byte) []byte { return bytes.ReplaceAll(text, crlf, lf) }

func isCRLF(text []byte) bool {
	lines := bytes.Count(text, lf)
	return lines > 0 && bytes.Count(text, crlf) == lines
}
