package judge

import (
	"bytes"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"golang.org/x/text/transform"
)

// asUTF8 returns an XML document in UTF-8, unless it then has more than limit bytes.
func asUTF8(document []byte, limit int) (text []byte, fits bool) {
	decoder := decoderFor(document)
	if decoder == nil {
		return document, len(document) <= limit
	}
	decoded := func() io.Reader { return transform.NewReader(bytes.NewReader(document), decoder) }
	// Measuring first avoids a buffer that grows. Decoders replace what they cannot read, so they do not fail.
	size, _ := io.Copy(io.Discard, decoded())
	if size > int64(limit) {
		return nil, false
	}
	text = make([]byte, size)
	_, _ = io.ReadFull(decoded(), text)
	return text, true
}

// wideEncodings are those that unicode.BOMOverride does not detect: UTF-32, and UTF-16 without a byte-order mark.
// XML identifies them by a document's first character, which is that mark or "<".
var wideEncodings = []struct {
	prefix   string
	encoding encoding.Encoding
}{
	{"\xff\xfe\x00\x00", utf32.UTF32(utf32.LittleEndian, utf32.UseBOM)},
	{"\x00\x00", utf32.UTF32(utf32.BigEndian, utf32.UseBOM)},
	{"<\x00\x00\x00", utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)},
	{"<\x00", unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)},
	{"\x00<", unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)},
}

// decoderFor returns nil for a document that needs no decoding. A byte-order mark overrules the declared encoding.
func decoderFor(document []byte) transform.Transformer {
	for _, wide := range wideEncodings {
		if bytes.HasPrefix(document, []byte(wide.prefix)) {
			return wide.encoding.NewDecoder()
		}
	}
	declared := declaredEncoding(document)
	if declared == encoding.Nop && utf8.Valid(document) {
		return nil
	}
	return unicode.BOMOverride(declared.NewDecoder())
}

var declaration = regexp.MustCompile(`^\s*<\?xml\s[^>]*?encoding\s*=\s*["']([\w.:-]+)["']`)

// declaredEncoding returns the encoding that the XML declaration names, or encoding.Nop for UTF-8 and for unknown names.
func declaredEncoding(document []byte) encoding.Encoding {
	const declarationBytes = 256
	match := declaration.FindSubmatch(document[:min(len(document), declarationBytes)])
	if match == nil {
		return encoding.Nop
	}
	// A declaration that can be read as ASCII is not in UTF-16, though .NET often says so.
	label := strings.ToLower(string(match[1]))
	if strings.HasPrefix(label, "utf") || strings.HasPrefix(label, "unicode") {
		return encoding.Nop
	}
	// Python writes the name as its caller spelled it, such as latin-1.
	for _, name := range []string{label, strings.NewReplacer("-", "", "_", "").Replace(label)} {
		if known, err := htmlindex.Get(name); err == nil {
			return known
		}
	}
	if known, _ := ianaindex.IANA.Encoding(label); known != nil {
		return known
	}
	return encoding.Nop
}
