package setupcache

import (
	"bufio"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"

	"golang.org/x/sys/unix"

	"example.com/kiln/sandbox"
)

// header precedes each file's bytes in an entry.
type header struct {
	Dir   string
	Entry sandbox.Entry
}

// Entry holds trees by the directory that each belongs in.
type Entry struct{ file *os.File }

// Close gives the entry up.
func (e *Entry) Close() { _ = e.file.Close() }

// Tree returns the tree that belongs in dir. It can be read many times.
func (e *Entry) Tree(dir string) sandbox.Tree {
	return func(visit sandbox.Visitor) error {
		// Given a reader with a buffer, gob reads no further than each header.
		reader := bufio.NewReaderSize(io.NewSectionReader(e.file, 0, math.MaxInt64), 256<<10)
		decoder := gob.NewDecoder(reader)
		for {
			var next header
			if err := decoder.Decode(&next); errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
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

// Writer makes an entry.
type Writer struct {
	buffer  *bufio.Writer
	encoder *gob.Encoder
}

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

// create writes an entry in dir. It gets a name, path, only once it is whole
// and on disk, so a crash leaves nothing. With an empty path it never gets one.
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
	buffer := bufio.NewWriterSize(file, 256<<10)
	if err := write(&Writer{buffer: buffer, encoder: gob.NewEncoder(buffer)}); err != nil {
		return nil, err
	}
	if err := buffer.Flush(); err != nil || path == "" {
		return &Entry{file: file}, err
	}
	if err := file.Sync(); err != nil {
		return nil, err
	}
	// Another process may have made the same entry meanwhile.
	err = unix.Linkat(unix.AT_FDCWD, fmt.Sprintf("/proc/self/fd/%d", file.Fd()), unix.AT_FDCWD, path, unix.AT_SYMLINK_FOLLOW)
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, &fs.PathError{Op: "link", Path: path, Err: err}
	}
	return &Entry{file: file}, nil
}
