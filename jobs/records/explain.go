package records

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"example.com/kiln/jobs"
)

// explain turns a decoding error into an *Error at the line on which the record starts. The decoder notices a
// truncated record only on a later line.
func (r *reader) explain(err error) error {
	var damage damageError
	if errors.As(err, &damage) {
		return &Error{Line: r.lines.lineAt(r.lines.offset), Cause: string(damage)}
	}
	if errors.Is(err, errPastEnd) {
		return &Error{Line: r.lines.lineAt(r.nextStart()), Cause: fmt.Sprintf("is larger than the maximum of %d MiB", r.limit>>20)}
	}
	var syntax *jsontext.SyntacticError
	if !errors.As(err, &syntax) {
		return err
	}
	unread := r.decoder.UnreadBuffer()
	start := r.lines.lineAt(min(r.nextStart(), syntax.ByteOffset))
	place := ""
	if line := r.lines.lineAt(syntax.ByteOffset); line != start {
		place = fmt.Sprintf(" (noticed on line %d)", line)
	}

	cause := syntax.Err.Error()
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		cause = "is not valid JSON: the file ends in the middle of it"
	case errors.Is(err, jsontext.ErrDuplicateName):
		cause = fmt.Sprintf("%.80q is given twice%s; keep one", syntax.JSONPointer.LastToken(), place)
	case strings.Contains(cause, "max depth"):
		cause = fmt.Sprintf("is nested deeper than the maximum of %d levels", jobs.MaxDepth)
	case r.decoder.StackDepth() == 0 && bytes.HasPrefix(bytes.TrimSpace(unread), []byte(",")):
		cause = "has a comma between records; remove it, or put [ and ] around the whole file"
	default:
		cause = fmt.Sprintf("is not valid JSON%s: %s%s", place, cause, advice(unread, int(syntax.ByteOffset-r.decoder.InputOffset())))
	}
	return &Error{Line: start, Cause: cause}
}

// nextStart is the offset of the record that is being read.
func (r *reader) nextStart() int64 {
	unread := r.decoder.UnreadBuffer()
	return r.decoder.InputOffset() + int64(len(unread)-len(bytes.TrimLeft(unread, " \t\r\n,")))
}

// notUTF8 explains the record that was just read, which starts on line.
func (r *reader) notUTF8(line int, record []byte) error {
	for {
		character, size := utf8.DecodeRune(record)
		if character == utf8.RuneError && size <= 1 {
			break
		}
		record = record[size:]
	}
	place := ""
	if noticed := r.lines.lineAt(r.decoder.InputOffset() - int64(len(record))); noticed != line {
		place = fmt.Sprintf(" (noticed on line %d)", noticed)
	}
	return &Error{Line: line, Cause: fmt.Sprintf("is not UTF-8 text%s; save the file as UTF-8", place)}
}

// commonMistakes are what people and other languages write where JSON cannot have it.
var commonMistakes = []struct {
	start  *regexp.Regexp
	remedy string
}{
	{regexp.MustCompile("^```"), "take away the Markdown fence"},
	{regexp.MustCompile(`^(//|/\*|#)`), "JSON has no comments"},
	{regexp.MustCompile(`^,\s*[]}]`), "take away the comma before the closing bracket"},
	{regexp.MustCompile(`^(NaN|Infinity|None)`), "write null, or leave the field out"},
	{regexp.MustCompile(`^(True|False)`), "write true or false"},
	{regexp.MustCompile(`^['“”]`), `JSON's only quotation mark is "`},
}

// advice says how to mend the fault at an offset of text, if it is a usual one.
func advice(text []byte, offset int) string {
	if offset < 0 || offset > len(text) {
		return ""
	}
	if before := bytes.TrimSpace(text[:offset]); bytes.HasSuffix(before, []byte(",")) && bytes.IndexAny(text[offset:], "]}") == 0 {
		offset = bytes.LastIndexByte(text[:offset], ',')
	}
	for _, mistake := range commonMistakes {
		if mistake.start.Match(text[offset:]) {
			return "; " + mistake.remedy
		}
	}
	return ""
}
