// Package records reads users' files of JSON objects, however they were saved.
//
// It takes JSON Lines, pretty-printed objects and JSON arrays of objects; UTF-8 or UTF-16, with or without a byte
// order mark; any line ending; and gzip. It holds one record at a time. Bytes that are not UTF-8 are an error.
// Half a character in UTF-16 becomes U+FFFD, as its escape does in a job. What kiln writes as JSON Lines passes
// through AppendLine.
package records

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/transform"
)

// Record is one JSON object of a file.
type Record struct {
	// Line is where the object starts, counting from 1.
	Line int
	// Data is valid JSON in UTF-8, with no name twice. It may hold the escape of half
	// a character, which jobs.Decode replaces. The next record overwrites it.
	Data []byte
}

// Error says what is wrong with a file's content.
type Error struct {
	Line  int
	Cause string
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Cause) }

// maxRecordBytes is enough for the largest problems of public benchmarks, which hold their tests.
const maxRecordBytes = 1 << 30

// Read yields the records of a file, and ends after the first error. That is an
// *Error unless reading failed.
func Read(file io.Reader) iter.Seq2[Record, error] { return ReadWithin(file, maxRecordBytes) }

// ReadWithin is Read for records of at most limit bytes, with the white space before them.
func ReadWithin(file io.Reader, limit int64) iter.Seq2[Record, error] {
	return read(file, limit, false)
}

// ReadPython is Read for what Python's json module writes, which goes beyond JSON.
// NaN becomes null, Infinity a number too large for a float, and half of a character U+FFFD.
// A list in the file's list is a record too.
func ReadPython(file io.Reader) iter.Seq2[Record, error] { return read(file, maxRecordBytes, true) }

func read(file io.Reader, limit int64, python bool) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		text, err := asUTF8(file)
		if err != nil {
			yield(Record{}, err)
			return
		}
		if python {
			text = transform.NewReader(text, &pythonJSON{})
		}
		readValues(text, limit, python)(yield)
	}
}

func readText(text io.Reader, limit int64, options ...jsontext.Options) iter.Seq2[Record, error] {
	return readValues(text, limit, false, options...)
}

func readValues(text io.Reader, limit int64, lists bool, options ...jsontext.Options) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		lines := newLineReader(text)
		// The decoder takes half a character for invalid UTF-8, so next checks the bytes itself.
		decoder := jsontext.NewDecoder(lines, append(options, jsontext.AllowInvalidUTF8(true))...)
		r := reader{lines: lines, decoder: decoder, limit: limit, lists: lists}
		for {
			record, err := r.next()
			if errors.Is(err, io.EOF) {
				return
			}
			more := yield(record, err)
			if !more || err != nil {
				return
			}
		}
	}
}

type reader struct {
	lines   *lineReader
	decoder *jsontext.Decoder
	limit   int64
	// lists says that a record may be a list.
	lists bool
}

func (r *reader) next() (Record, error) {
	for {
		r.lines.end = r.decoder.InputOffset() + r.limit
		kind, inArray := r.decoder.PeekKind(), r.decoder.StackDepth() > 0
		if kind == '[' && !inArray || kind == ']' {
			if _, err := r.decoder.ReadToken(); err != nil {
				return Record{}, r.explain(err)
			}
			continue
		}
		value, err := r.decoder.ReadValue()
		if err != nil {
			return Record{}, r.explain(err)
		}
		line := r.lines.lineAt(r.decoder.InputOffset() - int64(len(value)))
		if kind != '{' && (kind != '[' || !r.lists) {
			return Record{}, &Error{Line: line, Cause: "is not a JSON object; each record must be one, as in {…}"}
		}
		if !utf8.Valid(value) {
			return Record{}, r.notUTF8(line, value)
		}
		return Record{Line: line, Data: value}, nil
	}
}
