package jobs

import (
	"bytes"
	"strconv"
	"unicode"
	"unicode/utf16"
)

// escapeBytes is the length of \uXXXX.
const escapeBytes = 6

// replaceLoneSurrogates returns JSON in which each escape of half a character is
// that of U+FFFD. Model output that was cut between tokens has such halves, and
// one of them must not get a whole batch refused. It leaves data as it was.
func replaceLoneSurrogates(data []byte) []byte {
	if !bytes.Contains(data, []byte(`\ud`)) && !bytes.Contains(data, []byte(`\uD`)) {
		return data
	}
	var replaced []byte
	for at := 0; at < len(data); {
		unit := escapedUnit(data[at:])
		switch {
		case data[at] != '\\':
			at++
		case !utf16.IsSurrogate(unit):
			at += 2
		case utf16.DecodeRune(unit, escapedUnit(data[at+escapeBytes:])) != unicode.ReplacementChar:
			at += 2 * escapeBytes
		default:
			if replaced == nil {
				replaced = bytes.Clone(data)
			}
			at += copy(replaced[at:], `\ufffd`)
		}
	}
	if replaced == nil {
		return data
	}
	return replaced
}

// escapedUnit returns the value of the \uXXXX that text starts with, or 0.
func escapedUnit(text []byte) rune {
	if len(text) < escapeBytes || text[0] != '\\' || text[1] != 'u' {
		return 0
	}
	unit, _ := strconv.ParseUint(string(text[2:escapeBytes]), 16, 16) // It is 0 if it is not hex.
	return rune(unit)
}
