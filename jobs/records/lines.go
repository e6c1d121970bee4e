package records

import (
	"bufio"
	"bytes"
	"io"
)

var byteOrderMark = []byte("\xef\xbb\xbf")

// lineReader notes where lines start. It drops a byte order mark at the start
// of any line, where joining files leaves them and no JSON string can be.
type lineReader struct {
	text   *bufio.Reader
	offset int64
	// last is the byte before offset.
	last byte
	// starts holds the offsets of the lines after line.
	starts []int64
	line   int
}

func newLineReader(text io.Reader) *lineReader {
	return &lineReader{text: bufio.NewReaderSize(text, 64<<10), last: '\n', line: 1}
}

// Read returns at most one line.
func (r *lineReader) Read(buffer []byte) (int, error) {
	if _, err := r.text.Peek(1); err != nil {
		return 0, err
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
			r.starts = append(r.starts, r.offset+int64(len(chunk)))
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
	for len(r.starts) > 0 && r.starts[0] <= offset {
		r.starts, r.line = r.starts[1:], r.line+1
	}
	return r.line
}
