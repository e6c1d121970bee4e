package diff

import (
	"fmt"
	"regexp"
)

// place says what the text between two files belongs to.
type place int

const (
	// inProse is text before the diff, or after a closing fence or a signature.
	inProse place = iota
	// inMessage is a commit's message, which may contain anything.
	inMessage
	// afterFile is text that nothing sets apart from the file before it.
	afterFile
)

type parser struct {
	Diff
	at     cursor
	place  place
	isMail bool
	// sawFile is set once any file's header was read, even if that file was left out.
	sawFile bool
	// startsCommit is set from a commit's message until a file is kept.
	startsCommit bool
}

// Parse reads a diff whose last line has a line ending. Its errors name the line at fault.
func Parse(text string) (*Diff, error) {
	p := &parser{at: cursor{rest: text, number: 1}}
	for !p.at.atEnd() {
		read := p.readText
		if p.at.startsWith(gitHeader) || p.at.atNames() {
			read = p.readFile
		}
		if err := read(); err != nil {
			return nil, err
		}
		if len(p.Files) > MaxFiles {
			return nil, fmt.Errorf("it changes more than %d files", MaxFiles)
		}
	}
	if !p.sawFile {
		return nil, ErrNoDiff
	}
	return &p.Diff, nil
}

var (
	mailStart   = regexp.MustCompile(`^(From [0-9a-f]{40,64} |Subject: )`)
	commitStart = regexp.MustCompile(`^(commit [0-9a-f]{7,64}\b|# HG changeset patch)`)
	encodedMail = regexp.MustCompile(`^(?i)Content-Transfer-Encoding: *(base64|quoted-printable)`)
	gitVersion  = regexp.MustCompile(`^\d+\.\d+`)
	// otherFormat matches the start of a change in a combined diff, a context diff, or the format of some agents.
	otherFormat = regexp.MustCompile(`^(diff --(cc|combined) |\*\*\* \d+(,\d+)? \*{4}$|\*\*\* (Add|Update|Delete) File: )`)
	// mention matches what diff, git, Mercurial and Subversion write in place of a change.
	mention = regexp.MustCompile(`^(Only in .+: .|(Binary files|Files|Symbolic links) .+ and .+ differ$|File .+ is a .+ while file ` +
		`|Submodule \S+ ([0-9a-f]+\.\.|contains )|Binary file .+ has changed$|Cannot display: |Property changes on: )`)
	// unreadHunk matches the header of a hunk that is indented or quoted, or is in diff's default format.
	unreadHunk = regexp.MustCompile(`^([ \t>]+@@ -\d|\d+(,\d+)?[acd]\d+(,\d+)?$)`)
	// listItem matches the prose that starts like a deleted line: an item of a list, a rule, or a MIME boundary.
	listItem = regexp.MustCompile(`^(- \S|---$|-{12,}\w)`)
)

// readText reads one line that belongs to no file.
func (p *parser) readText() error {
	at, line := p.at, p.at.line()
	p.at = at.next()
	switch {
	case line == "":
	case mailStart.MatchString(line):
		p.place, p.isMail = inMessage, true
	case commitStart.MatchString(line):
		p.place = inMessage
	case encodedMail.MatchString(line):
		return at.refuse("starts an encoded mail; decode it with `git mailinfo`")
	case otherFormat.MatchString(line):
		return at.refuse("is no unified diff; make one with `git diff` or `diff -u`")
	case hunkHeader.MatchString(line):
		return at.refuse("starts a hunk that follows neither a file's header nor another hunk")
	case p.place == inMessage:
	case at.startsWith("@@"):
		return at.refuse("is no hunk's header, such as @@ -1,4 +1,5 @@")
	case mention.MatchString(line):
		p.LeftOut.add(at.number, line, "names a change that the diff does not hold")
		if at.startsWith("Property") {
			p.place = inProse // Subversion gives the values as added and deleted lines.
		}
	case unreadHunk.MatchString(line):
		p.Warnings.add(at.number, line, "looks like the start of a hunk, but was read as prose")
	case p.isSignature(at), at.atClosingFence():
		p.place = inProse
	case at.startsWith("+", "-"):
		return p.readStrayChange(at)
	}
	return nil
}

// readStrayChange deals with a line that starts like a change and lies in no hunk.
func (p *parser) readStrayChange(at cursor) error {
	isItem := listItem.MatchString(at.line())
	if p.place == afterFile && !isItem {
		return at.refuse("is a change outside any hunk; a line before it may have lost its first character")
	}
	if last := len(p.Files) - 1; p.place == afterFile && last >= 0 && p.Files[last].MayDelete == "" {
		p.Files[last].MayDelete = at.line()[1:]
	}
	if p.place == afterFile || !isItem {
		p.Warnings.add(at.number, at.line(), "looks like a change, but lies outside any hunk and was read as prose")
	}
	return nil
}

// isSignature tells the line that starts a mail's signature from one that deletes "- ".
func (p *parser) isSignature(at cursor) bool {
	if line := at.line(); line != "-- " && line != "--" {
		return false
	}
	text := at.next()
	if text.line() == "" || text.startsWith(" ", "+", "-", `\`, "@@", "diff ", "```") || mailStart.MatchString(text.line()) {
		return false
	}
	return p.isMail || gitVersion.MatchString(text.line())
}

// atClosingFence reports whether the line is a closing Markdown fence. If more of the hunk
// follows, the line is context that has lost its leading space.
func (c cursor) atClosingFence() bool {
	if !c.startsWith("```", "~~~", "</patch>", "</diff>") {
		return false
	}
	after := c.next()
	return !after.startsWith(" ", "+", "-") || listItem.MatchString(after.line())
}
