package judge

import (
	"bytes"
	"io"
	"regexp"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

// signatures are the first bytes by which XML tells the encodings that are not based on ASCII.
var signatures = []struct {
	mark, bracket string
	encoding      encoding.Encoding
}{
	{"\xff\xfe\x00\x00", "<\x00\x00\x00", utf32.UTF32(utf32.LittleEndian, utf32.UseBOM)},
	{"\x00\x00\xfe\xff", "\x00\x00\x00<", utf32.UTF32(utf32.BigEndian, utf32.UseBOM)},
	{"\xff\xfe", "<\x00", unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)},
	{"\xfe\xff", "\x00<", unicode.UTF16(unicode.BigEndian, unicode.UseBOM)},
}

// declaration does not match after UTF-8's byte-order mark, which overrules it.
var declaration = regexp.MustCompile(`^\s*<\?xml\s[^>]*?encoding\s*=\s*["']([\w.:-]+)["']`)

// encodingOf returns a document's encoding, or nil if it is to be read as UTF-8.
func encodingOf(document []byte) encoding.Encoding {
	for _, signature := range signatures {
		if bytes.HasPrefix(document, []byte(signature.mark)) || bytes.HasPrefix(document, []byte(signature.bracket)) {
			return signature.encoding
		}
	}
	const declarationBytes = 256
	match := declaration.FindSubmatch(document[:min(len(document), declarationBytes)])
	if match == nil {
		return nil
	}
	// A declaration that can be read as ASCII is not in UTF-16, though .NET often says so.
	label := strings.ToLower(string(match[1]))
	if strings.HasPrefix(label, "utf") || strings.HasPrefix(label, "unicode") {
		return nil
	}
	// Python writes the name as it was given, such as latin-1.
	for _, name := range []string{label, strings.NewReplacer("-", "", "_", "").Replace(label)} {
		if known, err := htmlindex.Get(name); err == nil {
			return known
		}
	}
	known, _ := ianaindex.IANA.Encoding(label) // With an unknown one, the ASCII in a report still counts.
	return known
}

// asUTF8 returns a document in UTF-8, unless it then has more than room bytes.
func asUTF8(document []byte, room int) (text []byte, fits bool) {
	from := encodingOf(document)
	if from == nil {
		return document, len(document) <= room
	}
	// Measuring first spares a buffer that grows. Decoders replace what they cannot read, and do not fail.
	size, _ := io.Copy(io.Discard, from.NewDecoder().Reader(bytes.NewReader(document)))
	if size > int64(room) {
		return nil, false
	}
	text = make([]byte, size)
	_, _ = io.ReadFull(from.NewDecoder().Reader(bytes.NewReader(document)), text)
	return text, true
}
