// Package judge decides whether what a program printed, returned or reported is
// right. It runs on the host, and treats all that came from the program as hostile.
package judge

import (
	"bytes"
	"context"
	"fmt"
	"unicode"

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

// Stdout says whether actual matches expected. If not, difference is one short
// sentence, safe to print, that shows where they first differ. It may give up when ctx ends.
func (r Rule) Stdout(ctx context.Context, expected, actual []byte) (difference string, ok bool) {
	if r.IgnoreCase && !bytes.Equal(expected, actual) {
		expected, actual = lowerASCII(expected), lowerASCII(actual)
	}
	switch {
	case bytes.Equal(expected, actual):
	case r.Tolerance != nil, r.Compare == jobs.CompareTokens:
		difference = r.diffTokens(ctx, expected, actual)
	case r.Compare == jobs.CompareExact:
		difference = diffExact(expected, actual)
	case r.Compare == jobs.CompareDecimalLines:
		difference = diffLines(expected, actual, trimPythonSpace, sameDecimals)
	case r.Compare == jobs.CompareLineSets:
		difference = diffLineSets(ctx, expected, actual)
	default:
		difference = diffLines(expected, actual, trimTrailingSpace, bytes.Equal)
	}
	return difference, difference == ""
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

func diffExact(expected, actual []byte) string {
	at := commonPrefix(expected, actual)
	start := bytes.LastIndexByte(expected[:at], '\n') + 1
	restOfLine := func(text []byte) []byte {
		for line := range bytes.Lines(text[start:]) {
			return line
		}
		return nil
	}
	return describe(fmt.Sprintf("Line %d", lineAt(expected, at)), restOfLine(expected), restOfLine(actual))
}

// diffLines trims both texts and each of their lines, and compares the lines with same.
func diffLines(expected, actual []byte, trim func([]byte) []byte, same func(a, b []byte) bool) string {
	expected, actual = trim(expected), trim(actual)
	for number := 1; len(expected) > 0 || len(actual) > 0; number++ {
		var want, got []byte
		want, expected = cutLine(expected, trim)
		got, actual = cutLine(actual, trim)
		if !same(want, got) {
			return describe(fmt.Sprintf("Line %d", number), want, got)
		}
	}
	return ""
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

func (r Rule) diffTokens(ctx context.Context, expected, actual []byte) string {
	isSpace := func(r rune) bool { return r == ' ' || '\t' <= r && r <= '\r' }
	whole := expected
	for number := 1; ; number++ {
		var want, got []byte
		want, expected = cutToken(expected, isSpace)
		got, actual = cutToken(actual, isSpace)
		switch {
		case want == nil && got == nil:
			return ""
		case ctx.Err() != nil: // A number at the edge of the tolerance takes far longer than other text.
			return "The comparison was interrupted."
		case bytes.Equal(want, got), r.Tolerance != nil && r.sameNumber(want, got):
		case want == nil:
			return describe(fmt.Sprintf("Token %d", number), want, got)
		default:
			return describe(fmt.Sprintf("Token %d, on line %d", number, lineAt(whole, len(whole)-len(expected))), want, got)
		}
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
