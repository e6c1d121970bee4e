package diff

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

var hunkHeader = regexp.MustCompile(`^@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@`)

// usualContext is how many lines of context diff and git write unless they are told otherwise.
const usualContext = 3

// body is the lines of a hunk up to some place.
type body struct {
	end cursor
	// old and new count the lines of each side.
	old, new int
	changes  int
	// leading and trailing count the context before the first change and after the last.
	leading, trailing int
}

// extend takes in the line at the body's end. An empty line is context that has lost its space.
func (b *body) extend() {
	switch b.end.rest[0] {
	case '\\':
	case '-':
		b.old, b.changes, b.trailing = b.old+1, b.changes+1, 0
	case '+':
		b.new, b.changes, b.trailing = b.new+1, b.changes+1, 0
	default:
		b.old, b.new, b.trailing = b.old+1, b.new+1, b.trailing+1
		if b.changes == 0 {
			b.leading++
		}
	}
	b.end = b.end.next()
}

// counts is how many lines a hunk's header gives each side.
type counts struct{ old, new int }

func count(digits string) int {
	if digits == "" {
		return 1
	}
	n, _ := strconv.Atoi(digits) // hunkHeader allows few digits.
	return n
}

// readHunks writes the hunks of one file to text, each with the counts of the lines that it really has.
func (p *parser) readHunks(text *strings.Builder, file *File, header header) error {
	for start := p.at.pastEmptyLines(); start.startsWith("@@"); start = p.at.pastEmptyLines() {
		match := hunkHeader.FindStringSubmatch(start.line())
		if match == nil {
			return start.refuse("is no hunk's header, such as @@ -1,4 +1,5 @@")
		}
		stated := counts{count(match[2]), count(match[4])}
		body := p.readBody(start.next(), stated, header.isGit)
		if err := p.checkCounts(start, stated, body); err != nil {
			return err
		}
		recounted := stated != counts{body.old, body.new}
		// Outside git's format, a hunk at line 0 is all that marks a new file.
		mayCreate := header.creates || !header.isGit && match[1] == "0"
		hasNoContext := body.leading == 0 && !mayCreate && !header.deletes
		if body.trailing == 0 && (recounted || hasNoContext) {
			file.Unanchored = true
		}

		fmt.Fprintf(text, "@@ -%s,%d +%s,%d @@\n", match[1], body.old, match[3], body.new)
		for at := start.next(); at.number < body.end.number; at = at.next() {
			if at.line() == "" {
				text.WriteByte(' ')
			}
			text.WriteString(at.raw())
		}
		p.at = body.end
	}
	return nil
}

// checkCounts refuses a hunk that may have lost changes, and warns of one that has more than its header says.
func (p *parser) checkCounts(start cursor, stated counts, body body) error {
	lackOld, lackNew := stated.old-body.old, stated.new-body.new
	isTrimmed := lackOld == lackNew && lackOld <= max(usualContext, body.leading)
	switch {
	case body.changes == 0:
		return start.refuse("starts a hunk that changes nothing")
	case lackOld <= 0 && lackNew <= 0 && lackOld+lackNew < 0:
		p.Warnings.add(start.number, start.line(), "counts too few lines; the whole hunk was applied")
	case !isTrimmed:
		return start.refuse(fmt.Sprintf("starts a hunk of %d old and %d new lines; it is miscounted or cut short", body.old, body.new))
	}
	return nil
}

// readBody finds where a hunk ends. That is where its header says, unless changes follow or its lines run out sooner.
func (p *parser) readBody(start cursor, stated counts, isGit bool) body {
	all := body{end: start}
	// There are three candidates. all has every line that may belong to the hunk. counted ends where
	// the header says. whole ends after the last change and the context that certainly belongs to it.
	counted, whole := all, all
	afterEmpty := false
	for p.continues(all, stated, isGit, afterEmpty) {
		line, changes := all.end.line(), all.changes
		isFull := all.old >= stated.old && all.new >= stated.new
		adjoins := whole.end.number == all.end.number
		all.extend()
		afterEmpty = line == ""
		isBlank := strings.TrimSpace(line) == ""
		if all.changes > changes || !isFull && !afterEmpty || adjoins && !isBlank {
			whole = all
		}
		if (counts{all.old, all.new}) == stated {
			counted = all
		}
	}
	// A hunk that has trailing context needs no more, and the further lines may be indented prose.
	if counted.changes == all.changes && (counted.trailing > 0 || counted.end.number >= whole.end.number) {
		return counted
	}
	return whole
}

// continues says whether the line at the end of a body may belong to it.
func (p *parser) continues(b body, stated counts, isGit, afterEmpty bool) bool {
	at := b.end
	lackOld, lackNew := stated.old-b.old, stated.new-b.new
	switch {
	case at.atEnd():
		return false
	case at.line() == "", at.startsWith(" ", `\ `):
		return true
	case !at.startsWith("+", "-"):
		return false
	case at.atNames() && at.next().next().pastEmptyLines().startsWith("@@"):
		// The two lines may also delete "-- x" and add "++ y". In git's format, a next file would start with "diff --git".
		return isGit && lackOld == 1 && lackNew == 1
	case p.isSignature(at):
		return lackOld == 1 && lackNew == 0
	case afterEmpty && lackOld <= 0 && lackNew <= 0:
		return !listItem.MatchString(at.line()) && !plusItem.MatchString(at.line())
	}
	return true
}

// plusItem matches what may be an added line or an item of a list. Beyond a hunk's counts, nothing tells which.
var plusItem = regexp.MustCompile(`^\+ \S`)
