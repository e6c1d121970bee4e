package admit

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"

	"example.com/kiln/internal/spool"
)

// requestSpool holds a request's body, or its prepared jobs, outside memory.
type requestSpool struct {
	spool.Spool
}

// reader returns a buffered reader of all that has been written so far.
func (s *requestSpool) reader() *bufio.Reader {
	return bufio.NewReaderSize(s.Reader(), int(min(s.Size(), 64<<10)))
}

// writeRecords writes each record after its length, for readRecords to read back.
func writeRecords(w io.Writer, records ...[]byte) error {
	for _, record := range records {
		if _, err := w.Write(binary.AppendUvarint(nil, uint64(len(record)))); err != nil {
			return err
		}
		if _, err := w.Write(record); err != nil {
			return err
		}
	}
	return nil
}

// readRecords reads one record into each target. It leaves the target of an empty record as it is.
func readRecords(reader *bufio.Reader, targets ...*[]byte) error {
	for _, target := range targets {
		size, err := binary.ReadUvarint(reader)
		if err == nil && size > 0 {
			*target = make([]byte, size)
			_, err = io.ReadFull(reader, *target)
		}
		if err != nil {
			return unreadableSpool(err)
		}
	}
	return nil
}

// unreadableSpool does not wrap err, so that an early end of file is not taken for a fault in the caller's JSON.
func unreadableSpool(err error) error { return errors.New("read the spooled request: " + err.Error()) }
