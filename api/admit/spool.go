package admit

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
)

// spoolMemory is how much a spool holds before it moves to a file.
const spoolMemory = 1 << 20

// spool holds bytes that are written and then read from their start. Its zero value is empty.
type spool struct {
	memory bytes.Buffer
	file   *os.File
	size   int64
}

func (s *spool) Write(data []byte) (int, error) {
	s.size += int64(len(data))
	if s.memory.Len()+len(data) <= spoolMemory {
		return s.memory.Write(data)
	}
	if err := s.spill(); err != nil {
		return 0, fmt.Errorf("spool the request: %w", err)
	}
	return s.file.Write(data)
}

func (s *spool) spill() (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "kiln-spool-"); err != nil {
			return err
		}
		// Without a name, it is gone however this process ends.
		if err := os.Remove(s.file.Name()); err != nil {
			return err
		}
	}
	_, err = s.memory.WriteTo(s.file)
	return err
}

// put appends records that take reads back.
func (s *spool) put(records ...[]byte) error {
	for _, record := range records {
		if _, err := s.Write(binary.AppendUvarint(nil, uint64(len(record)))); err != nil {
			return err
		}
		if _, err := s.Write(record); err != nil {
			return err
		}
	}
	return nil
}

// reader reads what has been written so far. It must not be used after the next write.
func (s *spool) reader() *bufio.Reader {
	var all io.Reader = bytes.NewReader(s.memory.Bytes())
	if s.file != nil {
		all = io.MultiReader(io.NewSectionReader(s.file, 0, s.size-int64(s.memory.Len())), all)
	}
	return bufio.NewReaderSize(all, int(min(s.size, 64<<10)))
}

func (s *spool) close() {
	if s.file != nil {
		_ = s.file.Close() // Nothing in it is wanted any more.
	}
}

// take reads one record into each target. An empty record is nil.
func take(reader *bufio.Reader, targets ...*[]byte) error {
	for _, target := range targets {
		size, err := binary.ReadUvarint(reader)
		if *target = nil; err == nil && size > 0 {
			*target = make([]byte, size)
			_, err = io.ReadFull(reader, *target)
		}
		if err != nil {
			return unreadableSpool(err)
		}
	}
	return nil
}

// unreadableSpool hides the cause's type, so that an early end is not taken for the caller's fault.
func unreadableSpool(err error) error { return errors.New("read the spooled request: " + err.Error()) }
