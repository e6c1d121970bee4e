package setupcache

import (
	"bufio"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"example.com/kiln/sandbox"
)

// header precedes each file's bytes in an entry.
type header struct {
	Dir   string
	Entry sandbox.Entry
}

// Entry is what one set-up wrote: a tree of files for each of several directories, or one stream of bytes.
// Its key must tell which.
type Entry struct {
	file *os.File
	// Began is before all that the set-up did, and Ended after it.
	Began, Ended time.Time
}

// span starts an entry's file. It holds the entry's times, in nanoseconds since 1970.
type span struct{ Began, Ended int64 }

const spanBytes = 16

func open(path string) (*Entry, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	var times span
	if err := binary.Read(file, binary.BigEndian, &times); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &Entry{file: file, Began: time.Unix(0, times.Began), Ended: time.Unix(0, times.Ended)}, nil
}

// Close closes the entry's file. Its trees cannot be read afterwards.
func (e *Entry) Close() { _ = e.file.Close() }

// Tree returns the tree that belongs in dir. It can be read many times.
func (e *Entry) Tree(dir string) sandbox.Tree {
	return func(visit sandbox.Visitor) error {
		// Given a reader with a buffer, gob reads no further than each header.
		reader := bufio.NewReaderSize(e.Stream(), 256<<10)
		decoder := gob.NewDecoder(reader)
		for {
			var next header
			err := decoder.Decode(&next)
			if errors.Is(err, io.EOF) {
				return nil
			}
			if err != nil {
				return fmt.Errorf("read cached set-up: %w", err)
			}
			content := &io.LimitedReader{R: reader, N: next.Entry.Size}
			if next.Dir == dir {
				if err := visit(next.Entry, content); err != nil {
					return err
				}
			}
			if _, err := reader.Discard(int(content.N)); err != nil {
				return fmt.Errorf("read cached set-up: %w", err)
			}
		}
	}
}

// Stream returns a new reader of the bytes that were given to Writer.Write.
func (e *Entry) Stream() io.Reader {
	return io.NewSectionReader(e.file, spanBytes, math.MaxInt64-spanBytes)
}

// Writer makes an entry, through either Visitor or Write.
type Writer struct {
	// Began is the time that the finished entry will have as its Began.
	Began   time.Time
	buffer  *bufio.Writer
	encoder *gob.Encoder
}

// Write adds to the entry's stream.
func (w *Writer) Write(data []byte) (int, error) { return w.buffer.Write(data) }

// Visitor returns a visitor that adds what it is given to the tree for dir.
func (w *Writer) Visitor(dir string) sandbox.Visitor {
	return func(entry sandbox.Entry, content io.Reader) error {
		if err := w.encoder.Encode(header{Dir: dir, Entry: entry}); err != nil {
			return err
		}
		_, err := io.CopyN(w.buffer, content, entry.Size)
		return err
	}
}

// create writes an entry to an unnamed file in dir, and links it to path only once it is complete
// and on disk, so that a crash leaves nothing behind. If path is empty, the file stays unnamed.
func create(dir, path string, write func(*Writer) error) (_ *Entry, err error) {
	file, err := os.OpenFile(dir, os.O_RDWR|unix.O_TMPFILE, 0o600)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			_ = file.Close()
		}
	}()
	// A sandbox's clock may be a little behind the host's, and some tools compare only whole seconds.
	entry := &Entry{file: file, Began: time.Now().Add(-time.Second).Truncate(time.Second)}
	buffer := bufio.NewWriterSize(io.NewOffsetWriter(file, spanBytes), 256<<10)
	if err := write(&Writer{Began: entry.Began, buffer: buffer, encoder: gob.NewEncoder(buffer)}); err != nil {
		return nil, err
	}
	entry.Ended = time.Now()
	if err := binary.Write(file, binary.BigEndian, span{entry.Began.UnixNano(), entry.Ended.UnixNano()}); err != nil {
		return nil, err
	}
	if err := buffer.Flush(); err != nil || path == "" {
		return entry, err
	}
	if err := file.Sync(); err != nil {
		return nil, err
	}
	// Another process may have made the same entry meanwhile.
	err = unix.Linkat(unix.AT_FDCWD, fmt.Sprintf("/proc/self/fd/%d", file.Fd()), unix.AT_FDCWD, path, unix.AT_SYMLINK_FOLLOW)
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, &fs.PathError{Op: "link", Path: path, Err: err}
	}
	return entry, nil
}
