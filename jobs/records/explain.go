package records

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// explain blames the line on which the record starts: a line that was cut short
// is only noticed on the next.
func (r *reader) explain(err error) error {
	var damage damageError
	if errors.As(err, &damage) {
		return &Error{Line: r.lines.lineAt(r.lines.offset), Cause: string(damage)}
	}
	var syntax *jsontext.SyntacticError
	if !errors.As(err, &syntax) {
		return err
	}
	unread := r.decoder.UnreadBuffer()
	gap := len(unread) - len(strings.TrimLeft(string(unread), " \t\r\n,"))
	start := r.lines.lineAt(min(r.decoder.InputOffset()+int64(gap), syntax.ByteOffset))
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
	case strings.Contains(cause, "UTF-8"):
		cause = fmt.Sprintf("is not UTF-8 text%s; save the file as UTF-8", place)
	case strings.Contains(cause, "surrogate"):
		cause = fmt.Sprintf("holds half of a Unicode character%s: %s", place, cause)
	case r.decoder.StackDepth() == 0 && strings.HasPrefix(strings.TrimSpace(string(unread)), ","):
		cause = "has a comma between records; remove it, or put [ and ] around the whole file"
	default:
		cause = fmt.Sprintf("is not valid JSON%s: %s%s", place, cause, advice(unread, int(syntax.ByteOffset-r.decoder.InputOffset())))
	}
	return &Error{Line: start, Cause: cause}
}

// slips are what people and other languages write where JSON cannot have it.
var slips = []struct {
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
	for _, slip := range slips {
		if slip.start.Match(text[offset:]) {
			return "; " + slip.remedy
		}
	}
	return ""
}
