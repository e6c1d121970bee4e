// Package diff reads a unified diff as people, mailers and models pass it on,
// and rewrites it so that `git apply` skips no part of it.
//
// Git trusts a hunk's header, and takes whatever follows the lines that it counts
// for prose. Parse accounts for every line that may be a change: it keeps the
// line, names it in a warning, or refuses the diff.
package diff

import (
	"errors"
	"fmt"
	"strings"
)

// These are the limits of one diff.
const (
	MaxBytes = 64 << 20
	MaxFiles = 200_000
)

// ErrNoDiff refuses text that changes no file.
var ErrNoDiff = errors.New("it holds no unified diff; make one with `git diff` or `diff -u`")

// Diff is what Parse found.
type Diff struct {
	Files []File
	// LeftOut names the changes that the diff mentions and does not contain, such as that of a binary file.
	LeftOut Remarks
	// Warnings names the lines that could be read in two ways, and says how they were read.
	Warnings Remarks
}

// File is the change to one file.
type File struct {
	// Text is its header and its hunks, with true counts.
	Text string
	// Source is the file that it is a copy of, or is renamed from.
	Source string
	IsCopy bool
	// StartsCommit is set for the first file after a commit's message.
	StartsCommit bool
	// Unanchored is set if a hunk has no context after it but may be in the middle of the file.
	// By default, git takes such a hunk to be at the file's end.
	Unanchored bool
	// DeletesBinary is set if it deletes a file whose content it does not give. Git refuses that.
	DeletesBinary bool
	// MayDelete is the line that the first list item after the last hunk would delete, if it is really a change.
	// The item is certainly prose only if the file has no such line.
	MayDelete string
	// BinaryBytes is the size to which its binary data expands.
	BinaryBytes int64
}

// Remarks keeps the first few sentences that it is given, and counts the rest.
type Remarks struct {
	kept []string
	more int
}

const maxRemarks = 20

func (r *Remarks) add(line int, text, remark string) {
	if len(r.kept) == maxRemarks {
		r.more++
		return
	}
	r.kept = append(r.kept, describe(line, text, remark))
}

// List returns the sentences.
func (r Remarks) List() []string {
	if r.more == 0 {
		return r.kept
	}
	return append(r.kept[:maxRemarks:maxRemarks], fmt.Sprintf("and %d more such lines", r.more))
}

func describe(line int, text, remark string) string {
	return fmt.Sprintf("line %d, %.200q, %s", line, text, remark)
}

// cursor is a place in a diff. A copy of it looks ahead.
type cursor struct {
	rest string
	// number counts lines from 1.
	number int
}

func (c cursor) atEnd() bool { return c.rest == "" }

// raw returns the current line with its ending.
func (c cursor) raw() string {
	if end := strings.IndexByte(c.rest, '\n'); end >= 0 {
		return c.rest[:end+1]
	}
	return c.rest
}

// line returns the current line without its ending.
func (c cursor) line() string {
	return strings.TrimSuffix(strings.TrimSuffix(c.raw(), "\n"), "\r")
}

func (c cursor) next() cursor { return cursor{c.rest[len(c.raw()):], c.number + 1} }

func (c cursor) startsWith(prefixes ...string) bool {
	for _, prefix := range prefixes {
		if strings.HasPrefix(c.rest, prefix) {
			return true
		}
	}
	return false
}

func (c cursor) pastEmptyLines() cursor {
	for !c.atEnd() && c.line() == "" {
		c = c.next()
	}
	return c
}

// upTo returns the text between c and a later place.
func (c cursor) upTo(end cursor) string { return c.rest[:len(c.rest)-len(end.rest)] }

func (c cursor) refuse(remark string) error { return errors.New(describe(c.number, c.line(), remark)) }
