package judge

import (
	"bytes"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// decodeText hands the characters of an XML text to emit, in chunks. Reporters copy in whatever a
// test printed, so it refuses nothing: it drops colour codes and the characters that XML forbids,
// and leaves an unknown reference unchanged. references is false for a CDATA section, which has none.
func decodeText(text []byte, references bool, buffer []byte, emit func([]byte)) {
	chunk := buffer[:0]
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		switch {
		case r == '&' && references:
			r, size = decodeReference(text)
		case r == '\r':
			r = '\n'
			if len(text) > 1 && text[1] == '\n' {
				size++
			}
		}
		text = text[size:]
		switch {
		case r == '\x1b':
			text = skipColour(text)
		case r >= ' ' && r != 0xFFFE && r != 0xFFFF, r == '\t', r == '\n', r == '\r':
			chunk = utf8.AppendRune(chunk, r)
		}
		if len(chunk) > cap(buffer)-utf8.UTFMax {
			emit(chunk)
			chunk = chunk[:0]
		}
	}
	emit(chunk)
}

// skipColour skips the rest of a colour code after its escape character.
func skipColour(text []byte) []byte {
	parameters, opened := bytes.CutPrefix(text, []byte("["))
	rest, closed := bytes.CutPrefix(bytes.TrimLeft(parameters, "0123456789;"), []byte("m"))
	if opened && closed {
		return rest
	}
	return text
}

var entities = map[string]rune{"lt": '<', "gt": '>', "amp": '&', "quot": '"', "apos": '\''}

// decodeReference reads the reference at the start of text. Some reporters write a character as two surrogates.
func decodeReference(text []byte) (r rune, size int) {
	r, size = decodeOneReference(text)
	if utf16.IsSurrogate(r) && len(text) > size && text[size] == '&' {
		low, lowSize := decodeOneReference(text[size:])
		if pair := utf16.DecodeRune(r, low); pair != utf8.RuneError {
			return pair, size + lowSize
		}
	}
	return r, size
}

func decodeOneReference(text []byte) (r rune, size int) {
	const maxReferenceBytes = 24
	name, _, ended := bytes.Cut(text[1:min(len(text), maxReferenceBytes)], []byte(";"))
	if !ended {
		return '&', 1
	}
	if r, known := entities[string(name)]; known {
		return r, len(name) + 2
	}
	digits, numeric := bytes.CutPrefix(name, []byte("#"))
	base := 10
	if hex, ok := bytes.CutPrefix(digits, []byte("x")); ok {
		digits, base = hex, 16
	}
	if numeric {
		if code, err := strconv.ParseUint(string(digits), base, 31); err == nil {
			return rune(code), len(name) + 2
		}
	}
	return '&', 1
}

// Masker hides the secrets in a text that comes in chunks. After End it takes another text.
type Masker interface {
	Add(text []byte)
	End(cut bool)
}

// endBytes is how much of each end of a text is kept while a report is read.
const endBytes = 32 << 10

// textBuffer decodes a text of any length in bounded memory, by keeping only its ends.
type textBuffer struct {
	// masker, if set, sees the text before it is cut, so that no cut can leave a part of a secret.
	masker     Masker
	head, tail []byte
	chunk      [1 << 10]byte
}

func (b *textBuffer) add(text []byte, references bool) {
	if b.masker != nil {
		decodeText(text, references, b.chunk[:], b.masker.Add)
		return
	}
	decodeText(text, references, b.chunk[:], b.keep)
}

func (b *textBuffer) keep(text []byte) {
	free := min(len(text), endBytes-len(b.head))
	b.head = append(b.head, text[:free]...)
	b.tail = append(b.tail, text[free:]...)
	if len(b.tail) > 2*endBytes {
		b.tail = b.tail[:copy(b.tail, b.tail[len(b.tail)-endBytes:])]
	}
}

// take returns the text without the white space around it, and empties the buffer.
func (b *textBuffer) take() string {
	if b.masker != nil {
		b.masker.End(false)
	}
	b.head = append(b.head, b.tail...)
	text := shorten(string(bytes.TrimSpace(b.head)), 2*endBytes)
	b.head, b.tail = b.head[:0], b.tail[:0]
	return strings.ToValidUTF8(text, "\uFFFD")
}

// decode returns the text of an attribute.
func (b *textBuffer) decode(value []byte) string {
	b.add(value, true)
	return b.take()
}

// shorten cuts the middle out of a long text, because a stack trace has its cause at one end or the other.
func shorten(text string, size int) string {
	if len(text) <= size {
		return text
	}
	return strings.ToValidUTF8(text[:size/2]+" … "+text[len(text)-size/2:], "")
}
