package jobs

import (
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// asUTF8 decodes data as its byte order mark says, and drops the mark. Invalid UTF-8 is left as it is.
func asUTF8(data []byte) []byte {
	if len(data) == 0 || data[0] < utf8.RuneSelf {
		return data // There is no mark, so a large blob need not be copied.
	}
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // These decoders accept any bytes.
	return text
}
