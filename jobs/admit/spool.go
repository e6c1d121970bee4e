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

// spool holds bytes that are written once and then read once. Its zero value is empty.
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

func (s *spool) reader() (spoolReader, error) {
	if s.file == nil {
		return &s.memory, nil
	}
	_, err := s.file.Seek(0, io.SeekStart)
	return bufio.NewReaderSize(io.MultiReader(s.file, &s.memory), 64<<10), err
}

func (s *spool) close() {
	if s.file != nil {
		_ = s.file.Close() // Nothing in it is wanted any more.
	}
}

type spoolReader interface {
	io.Reader
	io.ByteReader
}

// take reads one record into each target. An empty record is nil.
func take(reader spoolReader, targets ...*[]byte) error {
	for _, target := range targets {
		size, err := binary.ReadUvarint(reader)
		if *target = nil; err == nil && size > 0 {
			*target = make([]byte, size)
			_, err = io.ReadFull(reader, *target)
		}
		if err != nil {
			return errors.New("read the spooled request: " + err.Error())
		}
	}
	return nil
}
