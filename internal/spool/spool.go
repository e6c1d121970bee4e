// Package spool holds bytes that may be too many for memory.
package spool

import (
	"errors"
	"fmt"
	"io"
	"os"
)

// MemoryBytes is the most that a spool keeps in memory.
const MemoryBytes = 1 << 20

// Spool keeps what is written to it, the newest bytes in memory and the rest in
// a temporary file. The file has no name, so no crash leaves secrets behind.
//
// The zero value is empty. Reads may run at the same time as each other, but not as a write.
type Spool struct {
	file     *os.File
	fileSize int64
	tail     []byte
}

// Write appends data.
func (s *Spool) Write(data []byte) (int, error) {
	if len(s.tail)+len(data) > MemoryBytes {
		if err := s.writeFile(s.tail); err != nil {
			return 0, err
		}
		s.tail = s.tail[:0]
	}
	if len(data) <= MemoryBytes {
		s.tail = append(s.tail, data...)
		return len(data), nil
	}
	if err := s.writeFile(data); err != nil {
		return 0, err
	}
	return len(data), nil
}

// Flush moves the bytes that are in memory to the file. Call it on a spool that may be kept for long.
func (s *Spool) Flush() error {
	if err := s.writeFile(s.tail); err != nil {
		return err
	}
	s.tail = nil
	return nil
}

func (s *Spool) writeFile(data []byte) error {
	if s.file == nil {
		file, err := createUnnamed()
		if err != nil {
			return fmt.Errorf("spool to a temporary file: %w", err)
		}
		s.file = file
	}
	if _, err := s.file.WriteAt(data, s.fileSize); err != nil {
		return fmt.Errorf("spool to a temporary file: %w", err)
	}
	s.fileSize += int64(len(data))
	return nil
}

func createUnnamed() (*os.File, error) {
	file, err := os.CreateTemp("", "kiln-spool-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// Size returns how many bytes have been written.
func (s *Spool) Size() int64 { return s.fileSize + int64(len(s.tail)) }

// Reader returns a reader of all that has been written so far.
func (s *Spool) Reader() *io.SectionReader { return io.NewSectionReader(s, 0, s.Size()) }

// ReadAt implements io.ReaderAt.
func (s *Spool) ReadAt(buffer []byte, offset int64) (n int, err error) {
	if offset < s.fileSize {
		n, err = s.file.ReadAt(buffer[:min(int64(len(buffer)), s.fileSize-offset)], offset)
		if err != nil {
			return n, err
		}
	}
	if inTail := offset + int64(n) - s.fileSize; inTail >= 0 && inTail < int64(len(s.tail)) {
		n += copy(buffer[n:], s.tail[inTail:])
	}
	if n < len(buffer) {
		return n, io.EOF
	}
	return n, nil
}

// Close drops the bytes. It may be called again.
func (s *Spool) Close() {
	if s.file != nil {
		_ = s.file.Close() // Nothing in it is wanted any more.
	}
	s.tail = nil
}
