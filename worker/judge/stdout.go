// Package judge decides whether what a program printed, returned or reported is
// right. It runs on the host, and treats all that came from the program as hostile.
package judge

import (
	"bytes"
	"context"
	"fmt"
	"unicode"
	"unicode/utf8"

	"example.com/kiln/jobs"
)

// Rule says how a job's output is compared. Its zero value compares lines.
//
// A number is within Tolerance of the expected one if they differ by at most
// Tolerance, or by at most that share of the expected one. Between two integers
// only the first holds, so that a large count that is off by one is wrong.
type Rule struct {
	Compare   jobs.Comparison
	Tolerance *float64
	// ToleranceKind, unless it is the default, allows only one of the two, for integers too.
	ToleranceKind jobs.ToleranceKind
	// IgnoreCase applies to stdout alone.
	IgnoreCase bool
}

// Stdout returns "" if actual matches expected. If not, it returns one short sentence, safe to print, that
// shows where they first differ, and that place. When ctx ends it may give up, and return no place.
func (r Rule) Stdout(ctx context.Context, expected, actual []byte) (sentence string, place *jobs.Mismatch) {
	if bytes.Equal(expected, actual) {
		return "", nil
	}
	want, got := expected, actual
	if r.IgnoreCase {
		want, got = lowerASCII(expected), lowerASCII(actual)
	}
	switch d := r.diff(ctx, want, got); {
	case d == nil:
		return "", nil
	case ctx.Err() != nil:
		return "The comparison was interrupted.", nil
	default:
		shared := commonPrefix(d.want.in(want), d.got.in(got))
		return describe(d.where, d.want.in(expected), d.got.in(actual), shared), d.mismatch(expected, actual, shared)
	}
}

func (r Rule) diff(ctx context.Context, expected, actual []byte) *difference {
	switch {
	case bytes.Equal(expected, actual):
		return nil
	case r.Tolerance != nil, r.Compare == jobs.CompareTokens:
		return r.diffTokens(ctx, expected, actual)
	case r.Compare == jobs.CompareExact:
		return diffExact(expected, actual)
	case r.Compare == jobs.CompareDecimalLines:
		return diffLines(expected, actual, trimPythonSpace, sameDecimals)
	case r.Compare == jobs.CompareLineSets:
		return diffLineSets(ctx, expected, actual)
	}
	return diffLines(expected, actual, trimTrailingSpace, bytes.Equal)
}

// lowerASCII leaves all other bytes alone, as contest systems do.
func lowerASCII(text []byte) []byte {
	lower := bytes.Clone(text)
	for i, b := range lower {
		if 'A' <= b && b <= 'Z' {
			lower[i] += 'a' - 'A'
		}
	}
	return lower
}

const asciiSpace = " \t\n\v\f\r"

func trimTrailingSpace(text []byte) []byte { return bytes.TrimRight(text, asciiSpace) }

func trimPythonSpace(text []byte) []byte { return bytes.TrimFunc(text, isPythonSpace) }

// isPythonSpace is Python's str.isspace, by which LiveCodeBench strips and splits.
func isPythonSpace(r rune) bool { return unicode.IsSpace(r) || '\x1c' <= r && r <= '\x1f' }

func diffExact(expected, actual []byte) *difference {
	at := commonPrefix(expected, actual)
	start := bytes.LastIndexByte(expected[:at], '\n') + 1
	line := func(text []byte) piece {
		for line := range bytes.Lines(text[start:]) {
			return pieceOf(line, start)
		}
		return pieceOf(nil, start)
	}
	return &difference{where: fmt.Sprintf("Line %d", lineAt(expected, at)), want: line(expected), got: line(actual)}
}

// diffLines trims both texts and each of their lines, and compares the lines with same.
func diffLines(expected, actual []byte, trim func([]byte) []byte, same func(a, b []byte) bool) *difference {
	// locate finds the first line of rest, which is the end of the trimmed text. Only white space can come before either.
	locate := func(text, rest, line []byte) piece {
		trimmed := trim(text)
		start := len(trimmed) - len(rest) + bytes.Index(rest, line)
		return pieceOf(line, start+bytes.Index(text, trimmed[:min(len(trimmed), utf8.UTFMax)]))
	}
	wantRest, gotRest := trim(expected), trim(actual)
	for number := 1; len(wantRest) > 0 || len(gotRest) > 0; number++ {
		want, wantNext := cutLine(wantRest, trim)
		got, gotNext := cutLine(gotRest, trim)
		if !same(want, got) {
			return &difference{where: fmt.Sprintf("Line %d", number), want: locate(expected, wantRest, want), got: locate(actual, gotRest, got)}
		}
		wantRest, gotRest = wantNext, gotNext
	}
	return nil
}

// cutLine returns the first line, trimmed. It is nil only at the end of the text.
func cutLine(text []byte, trim func([]byte) []byte) (line, rest []byte) {
	if len(text) == 0 {
		return nil, nil
	}
	line, rest, _ = bytes.Cut(text, []byte("\n"))
	line = trim(line)
	if line == nil {
		line = []byte{}
	}
	return line, rest
}

// sameDecimals is LiveCodeBench's rule: two lines are the same text, or both
// hold nothing but numbers, which are equal one by one.
func sameDecimals(want, got []byte) bool {
	if bytes.Equal(want, got) {
		return true
	}
	for {
		var a, b []byte
		a, want = cutToken(want, isPythonSpace)
		b, got = cutToken(got, isPythonSpace)
		if a == nil || b == nil {
			return a == nil && b == nil
		}
		x, xOK := parsePythonDecimal(a)
		y, yOK := parsePythonDecimal(b)
		if !xOK || !yOK || !x.equal(y) {
			return false
		}
	}
}

func (r Rule) diffTokens(ctx context.Context, expected, actual []byte) *difference {
	isSpace := func(r rune) bool { return r == ' ' || '\t' <= r && r <= '\r' }
	wantRest, gotRest := expected, actual
	for number := 1; ; number++ {
		var want, got []byte
		want, wantRest = cutToken(wantRest, isSpace)
		got, gotRest = cutToken(gotRest, isSpace)
		if want == nil && got == nil {
			return nil
		}
		// A number at the edge of the tolerance takes far longer than other text.
		if ctx.Err() == nil && (bytes.Equal(want, got) || r.Tolerance != nil && r.sameNumber(want, got)) {
			continue
		}
		d := &difference{
			where: fmt.Sprintf("Token %d", number), isToken: true,
			want: pieceOf(want, len(expected)-len(wantRest)-len(want)), got: pieceOf(got, len(actual)-len(gotRest)-len(got)),
		}
		if want != nil {
			d.where += fmt.Sprintf(", on line %d", lineAt(expected, d.want.start))
		}
		return d
	}
}

// cutToken returns the first run of characters other than space, or nil if there is none.
func cutToken(text []byte, isSpace func(rune) bool) (token, rest []byte) {
	text = bytes.TrimLeftFunc(text, isSpace)
	if len(text) == 0 {
		return nil, nil
	}
	if end := bytes.IndexFunc(text, isSpace); end >= 0 {
		return text[:end], text[end:]
	}
	return text, nil
}

func lineAt(text []byte, offset int) int { return bytes.Count(text[:offset], []byte("\n")) + 1 }
