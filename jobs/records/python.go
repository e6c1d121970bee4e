package records

import (
	"bytes"
	"strconv"
	"unicode"
	"unicode/utf16"

	"golang.org/x/text/transform"
)

// FromPython returns what Python's json module has written as JSON, by the rules of ReadPython.
func FromPython(text []byte) []byte {
	converted, _, _ := transform.Bytes(&pythonJSON{}, text) // It fails for nothing.
	return converted
}

// pythonJSON turns what Python's json module writes into JSON. Lines stay where they are.
type pythonJSON struct{ inString bool }

// The length of \uXXXX. A pair of them is the longest chunk that is looked at.
const escapeBytes = 6

func (p *pythonJSON) Reset() { p.inString = false }

func (p *pythonJSON) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	for read < len(src) {
		rest := src[read:]
		if plain := p.plainBytes(rest[:min(len(rest), len(dst)-written)]); plain > 0 {
			written, read = written+copy(dst[written:], rest[:plain]), read+plain
			continue
		}
		if !atEOF && len(rest) < 2*escapeBytes && (rest[0] == '\\' || rest[0] == 'N' || rest[0] == 'I') {
			return written, read, transform.ErrShortSrc
		}
		chunk, size := p.next(rest)
		if len(chunk) > len(dst)-written {
			return written, read, transform.ErrShortDst
		}
		if rest[0] == '"' {
			p.inString = !p.inString
		}
		written, read = written+copy(dst[written:], chunk), read+size
	}
	return written, read, nil
}

// plainBytes counts the first bytes of text that need no look.
func (p *pythonJSON) plainBytes(text []byte) int {
	for i, b := range text {
		if b == '"' || b == '\\' || !p.inString && (b == 'N' || b == 'I') {
			return i
		}
	}
	return len(text)
}

// next returns what to write for the first size bytes of text.
func (p *pythonJSON) next(text []byte) (chunk []byte, size int) {
	switch {
	case !p.inString && bytes.HasPrefix(text, []byte("NaN")):
		return []byte("null"), len("NaN")
	case !p.inString && bytes.HasPrefix(text, []byte("Infinity")):
		return []byte("1e999"), len("Infinity")
	case !p.inString || text[0] != '\\' || len(text) == 1:
		size = 1
	case !utf16.IsSurrogate(escapedUnit(text)):
		size = 2
	case utf16.DecodeRune(escapedUnit(text), escapedUnit(text[escapeBytes:])) != unicode.ReplacementChar:
		size = 2 * escapeBytes
	default:
		return []byte(`\ufffd`), escapeBytes
	}
	return text[:size], size
}

// escapedUnit returns the value of the \uXXXX that text starts with, or 0.
func escapedUnit(text []byte) rune {
	if len(text) < escapeBytes || text[0] != '\\' || text[1] != 'u' {
		return 0
	}
	unit, _ := strconv.ParseUint(string(text[2:escapeBytes]), 16, 16) // It is 0 if it is not hex.
	return rune(unit)
}
