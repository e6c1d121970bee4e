package records

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"unicode/utf16"
	"unicode/utf8"
)

// damageError is a fault in a file's compression or encoding.
type damageError string

func (e damageError) Error() string { return string(e) }

const unpackFirst = "; unpack it first, or use gzip"

// foreignFormats are what users may mistake for JSON Lines, by their first bytes.
var foreignFormats = []struct{ magic, cause string }{
	{"PK\x03\x04", "the file is a zip archive" + unpackFirst},
	{"\x28\xb5\x2f\xfd", "the file is compressed with zstd" + unpackFirst},
	{"\xfd7zX", "the file is compressed with xz" + unpackFirst},
	{"BZh", "the file is compressed with bzip2" + unpackFirst},
	{"PAR1", "the file is Parquet; export it as JSON Lines"},
	{"\xff\xfe\x00\x00", "the file is UTF-32; save it as UTF-8"},
	{"\x00\x00\xfe\xff", "the file is UTF-32; save it as UTF-8"},
}

// asUTF8 undoes gzip and UTF-16.
func asUTF8(file io.Reader) (io.Reader, error) {
	data := bufio.NewReader(file)
	head, err := data.Peek(4)
	if bytes.HasPrefix(head, []byte("\x1f\x8b")) {
		data = bufio.NewReader(&gzipReader{packed: data})
		head, err = data.Peek(4)
	}
	var damage damageError
	switch {
	case errors.As(err, &damage):
		return nil, &Error{Line: 1, Cause: string(damage)}
	case err != nil && !errors.Is(err, io.EOF):
		return nil, err
	}
	for _, format := range foreignFormats {
		if bytes.HasPrefix(head, []byte(format.magic)) {
			return nil, &Error{Line: 1, Cause: format.cause}
		}
	}
	// JSON starts with an ASCII character, so a zero byte gives away UTF-16 without a mark.
	switch {
	case len(head) < 2:
	case head[0] == 0xff && head[1] == 0xfe, head[0] != 0 && head[1] == 0:
		return &utf16Reader{units: data, order: binary.LittleEndian}, nil
	case head[0] == 0xfe && head[1] == 0xff, head[0] == 0 && head[1] != 0:
		return &utf16Reader{units: data, order: binary.BigEndian}, nil
	}
	return data, nil
}

// gzipReader tells damage from the end of the file. Its error is sticky.
type gzipReader struct {
	packed   io.Reader
	unpacked *gzip.Reader
	err      error
}

func (r *gzipReader) Read(buffer []byte) (n int, err error) {
	if r.unpacked == nil && r.err == nil {
		r.unpacked, r.err = gzip.NewReader(r.packed)
	}
	if r.err == nil {
		n, r.err = r.unpacked.Read(buffer)
	}
	var failure *fs.PathError
	if r.err == nil || errors.Is(r.err, io.EOF) || errors.As(r.err, &failure) {
		return n, r.err
	}
	return n, damageError("the gzip data is damaged or cut short: " + r.err.Error())
}

// utf16Reader refuses what x/text's decoder would replace with U+FFFD in silence.
type utf16Reader struct {
	units   *bufio.Reader
	order   binary.ByteOrder
	pending bytes.Buffer
	err     error
}

func (r *utf16Reader) Read(buffer []byte) (int, error) {
	for r.err == nil && r.pending.Len() < len(buffer) {
		var character rune
		if character, r.err = r.readRune(); r.err == nil {
			r.pending.WriteRune(character)
		}
	}
	if r.pending.Len() == 0 {
		return 0, r.err
	}
	return r.pending.Read(buffer)
}

func (r *utf16Reader) readRune() (rune, error) {
	data, err := r.units.Peek(4)
	if len(data) == 0 || err != nil && !errors.Is(err, io.EOF) {
		return 0, err
	}
	if len(data) >= 2 {
		first := rune(r.order.Uint16(data))
		if !utf16.IsSurrogate(first) {
			_, err = r.units.Discard(2)
			return first, err
		}
		if len(data) == 4 {
			if character := utf16.DecodeRune(first, rune(r.order.Uint16(data[2:]))); character != utf8.RuneError {
				_, err = r.units.Discard(4)
				return character, err
			}
		}
	}
	return 0, damageError("the UTF-16 text is damaged or cut short; save the file again as UTF-8")
}
