package records

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// damageError is a fault in a file's compression.
type damageError string

func (e damageError) Error() string { return string(e) }

const unpackFirst = "; unpack it first, or use gzip"

// foreignFormats are what users may mistake for JSON Lines, by their first bytes.
var foreignFormats = []struct{ magic, cause string }{
	{"PK\x03\x04", "the file is a zip archive" + unpackFirst},
	{"\x28\xb5\x2f\xfd", "the file is compressed with zstd" + unpackFirst},
	{"\xfd7zX", "the file is compressed with xz" + unpackFirst},
	{"BZh", "the file is compressed with bzip2" + unpackFirst},
	{"PAR1", "the file is Parquet, which only `kiln eval` reads, from a file that is not packed again; export it as JSON Lines"},
	{"\xff\xfe\x00\x00", "the file is UTF-32; save it as UTF-8"},
	{"\x00\x00\xfe\xff", "the file is UTF-32; save it as UTF-8"},
}

// asUTF8 returns the file's text as UTF-8 without a byte order mark. It unpacks gzip and decodes UTF-16.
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
	return transform.NewReader(data, unicode.BOMOverride(unmarkedDecoder(head))), nil
}

// unmarkedDecoder returns the decoder for a file that has no byte order mark. JSON starts with an ASCII
// character and holds no zero byte, so a zero in the first two means UTF-16, as `iconv -t UTF-16LE` writes it.
// UTF-8 passes unchanged, so that its invalid bytes are reported and not replaced.
func unmarkedDecoder(head []byte) transform.Transformer {
	switch bytes.IndexByte(head, 0) {
	case 0:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewDecoder()
	case 1:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewDecoder()
	}
	return transform.Nop
}

// gzipReader unpacks gzip, and reports damage as a damageError. After an error it returns that error again.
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
