package records

import (
	"fmt"
	"unicode"
	"unicode/utf8"
)

// AppendLine appends compact JSON as one line. It escapes the characters that
// JSON allows in strings but that terminals obey, that reorder text, or that line splitters split at.
func AppendLine(lines, value []byte) []byte {
	start := 0
	for i, b := range value {
		if b != 0x7f && b != 0xc2 && b != 0xd8 && b != 0xe2 {
			continue
		}
		if r, size := utf8.DecodeRune(value[i:]); r <= 0x9f || r == '\u2028' || r == '\u2029' || unicode.Is(unicode.Bidi_Control, r) {
			lines = fmt.Appendf(append(lines, value[start:i]...), `\u%04x`, r)
			start = i + size
		}
	}
	return append(append(lines, value[start:]...), '\n')
}
