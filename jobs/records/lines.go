package records

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
)

var byteOrderMark = []byte("\xef\xbb\xbf")

// lineReader records where each line starts. It also drops a byte order mark at the start of a line: `cat` leaves
// one there when it joins marked files, and asUTF8 removes only the first.
type lineReader struct {
	text   *bufio.Reader
	offset int64
	// last is the byte before offset.
	last byte
	// end is the offset that reading may not pass.
	end int64
	// line starts at lineStart, and the last line that has been begun at lastStart.
	line                 int
	lineStart, lastStart int64
	// lengths holds those of the lines between, as varints, so that it never outgrows their text.
	lengths []byte
	// failure is the error that ended the text. The decoder ignores one that comes with bytes, so it is repeated.
	failure error
}

var errPastEnd = errors.New("read past the end")

func newLineReader(text io.Reader) *lineReader {
	return &lineReader{text: bufio.NewReaderSize(text, 64<<10), last: '\n', line: 1}
}

// Read returns at most one line. It fills as much of buffer as it can, because the decoder
// goes over all that it has of a record each time that it asks for more.
func (r *lineReader) Read(buffer []byte) (int, error) {
	total := 0
	for total < len(buffer) {
		n, err := r.readBuffered(buffer[total:])
		total += n
		if err != nil || r.last == '\n' || r.last == '\r' {
			return total, err
		}
	}
	return total, nil
}

// readBuffered returns what is buffered of the current line.
func (r *lineReader) readBuffered(buffer []byte) (int, error) {
	if r.failure == nil {
		_, r.failure = r.text.Peek(1)
	}
	if r.failure != nil {
		return 0, r.failure
	}
	if r.offset >= r.end {
		return 0, errPastEnd
	}
	if r.last == '\n' || r.last == '\r' {
		if head, _ := r.text.Peek(len(byteOrderMark)); bytes.Equal(head, byteOrderMark) {
			_, _ = r.text.Discard(len(head))
		}
	}
	chunk, _ := r.text.Peek(min(len(buffer), r.text.Buffered()))
	if end := bytes.IndexAny(chunk, "\r\n"); end >= 0 {
		chunk = chunk[:end+1]
		if end > 0 || chunk[0] != '\n' || r.last != '\r' {
			start := r.offset + int64(len(chunk))
			r.lengths = binary.AppendUvarint(r.lengths, uint64(start-r.lastStart))
			r.lastStart = start
		}
	}
	n := copy(buffer, chunk)
	if n > 0 {
		r.offset, r.last = r.offset+int64(n), chunk[n-1]
	}
	return r.text.Discard(n)
}

// lineAt returns the line of an offset that has been read. Offsets must not go back.
func (r *lineReader) lineAt(offset int64) int {
	for len(r.lengths) > 0 {
		length, size := binary.Uvarint(r.lengths)
		if r.lineStart+int64(length) > offset {
			break
		}
		r.lengths = r.lengths[size:]
		r.lineStart += int64(length)
		r.line++
	}
	return r.line
}
