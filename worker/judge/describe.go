package judge

import (
	"fmt"
	"strconv"
	"unicode/utf8"
)

// An excerpt has at most excerptBytes, of which leadBytes come before the difference.
const (
	excerptBytes = 60
	leadBytes    = 20
)

// describe returns a sentence about two lines or tokens that differ from an offset on. A nil one means
// that its output had ended.
func describe(where string, want, got []byte, at int) string {
	switch {
	case got == nil:
		return fmt.Sprintf("%s: expected %s, but the output ended.", where, excerpt(want, 0))
	case want == nil:
		return fmt.Sprintf("%s: expected no more output, got %s.", where, excerpt(got, 0))
	}
	return fmt.Sprintf("%s: expected %s, got %s.", where, excerpt(want, at), excerpt(got, at))
}

// excerpt quotes the part of text around an offset, with all that could drive a terminal escaped.
func excerpt(text []byte, offset int) string {
	before, part, after := clip(text, offset)
	return before + strconv.Quote(string(part)) + after
}

// clip cuts text down to the part around an offset, and returns an ellipsis for each side that it cut.
func clip(text []byte, offset int) (before string, part []byte, after string) {
	if offset > excerptBytes-leadBytes {
		before, text = "…", text[runeStart(text, offset-leadBytes):]
	}
	if len(text) > excerptBytes {
		text, after = text[:runeStart(text, excerptBytes)], "…"
	}
	return before, text, after
}

func runeStart(text []byte, offset int) int {
	for back := range min(utf8.UTFMax, offset+1) {
		if utf8.RuneStart(text[offset-back]) {
			return offset - back
		}
	}
	return offset
}

func commonPrefix(a, b []byte) int {
	n := 0
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}
