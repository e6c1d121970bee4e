// Package archive reads a job's tar, tar.gz or zip, and refuses the entries that
// would leave its directory or its disk limit. It writes no files.
package archive

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"
	"time"

	"context"

	"example.com/kiln/jobs"
)

// Entry is a regular file, a directory or a symbolic link, by its Mode.
type Entry struct {
	// Path is clean and relative.
	Path string
	Mode fs.FileMode
	// Link is the target of a symbolic link. For a regular file it is the path of an earlier one to link to.
	Link    string
	Size    int64
	ModTime time.Time
}

// MaxEntries bounds an archive.
const MaxEntries = 200_000

const (
	maxNameBytes = 32 << 20
	// A tar.gz may spend headerBytes on each entry's headers and padding, and extraHeaderBytes more in all.
	headerBytes      = 4 << 10
	extraHeaderBytes = 16 << 20
)

// Size is how large an archive turned out.
type Size struct {
	// Files is the sum of the files' sizes.
	Files int64
	// Read is the work of reading it, in bytes: the archive, its files and an allowance for headers.
	Read int64
}

// Check reads all of an archive, and returns its first fault. The error's text completes a sentence that starts
// with "the archive".
func Check(data []byte, maxBytes int64) error {
	_, err := Measure(context.Background(), data, maxBytes)
	return err
}

// Measure is like Check, and also returns the size of a valid archive. A small archive may unpack
// to gigabytes, so Measure stops when ctx ends, and then returns the context's error.
func Measure(ctx context.Context, data []byte, maxBytes int64) (Size, error) {
	w := newWalker(ctx, maxBytes, func(entry Entry, content io.Reader) error {
		n, err := io.Copy(io.Discard, contextReader{ctx, content})
		if err == nil && n != entry.Size {
			err = io.ErrUnexpectedEOF
		}
		if err != nil {
			return fmt.Errorf("is damaged at %.200q: %w", entry.Path, err)
		}
		return nil
	})
	err := w.walk(data)
	if ctx.Err() != nil {
		return Size{}, ctx.Err()
	}
	if err != nil {
		return Size{}, err
	}
	files := w.maxBytes - w.remaining
	return Size{Files: files, Read: int64(len(data)) + max(w.unpacked, files+int64(w.entries)*headerBytes)}, nil
}

// Walk gives each entry to visit, for as long as all are valid and come to at most maxBytes.
func Walk(data []byte, maxBytes int64, visit func(Entry, io.Reader) error) error {
	return newWalker(context.Background(), maxBytes, visit).walk(data)
}

func newWalker(ctx context.Context, maxBytes int64, visit func(Entry, io.Reader) error) *walker {
	return &walker{ctx: ctx, maxBytes: maxBytes, remaining: maxBytes, kinds: map[string]fs.FileMode{}, visit: visit}
}

func (w *walker) walk(data []byte) error {
	switch {
	case bytes.HasPrefix(data, []byte("PK\x03\x04")), bytes.HasPrefix(data, []byte("PK\x05\x06")):
		return w.walkZip(data)
	case bytes.HasPrefix(data, []byte("\x1f\x8b")):
		return w.walkGzip(data)
	case len(data) == 0:
		return errors.New("is empty; send a tar, tar.gz or zip")
	default:
		return w.walkTar(bytes.NewReader(data))
	}
}

var (
	errTooManyEntries = fmt.Errorf("has more than the maximum of %d entries", MaxEntries)
	errTooManyHeaders = fmt.Errorf("has more headers and padding than the maximum of %d KiB an entry and %d MiB besides", headerBytes>>10, extraHeaderBytes>>20)
)

// contextReader fails once its context has ended.
type contextReader struct {
	ctx    context.Context
	reader io.Reader
}

func (r contextReader) Read(buffer []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.reader.Read(buffer)
}

type walker struct {
	ctx                 context.Context
	maxBytes, remaining int64
	entries, nameBytes  int
	// unpacked counts what has come out of gzip.
	unpacked int64
	// kinds holds the type of each path so far.
	kinds map[string]fs.FileMode
	visit func(Entry, io.Reader) error
}

func (w *walker) walkTar(data io.Reader) error {
	reader := tar.NewReader(data)
	for {
		header, err := reader.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case errors.Is(err, errTooManyHeaders):
			return err
		case err != nil && w.entries == 0:
			return errors.New("is not a tar, tar.gz or zip")
		case err != nil:
			return fmt.Errorf("is damaged after %d entries: %w", w.entries, err)
		}
		entry := Entry{Path: header.Name, Mode: fs.FileMode(header.Mode).Perm(), ModTime: header.ModTime}
		switch header.Typeflag {
		case tar.TypeXGlobalHeader: // git archive writes one.
			continue
		case tar.TypeReg, tar.TypeGNUSparse:
			entry.Size = header.Size
		case tar.TypeDir:
			entry.Mode |= fs.ModeDir
		case tar.TypeSymlink:
			entry.Mode, entry.Link = entry.Mode|fs.ModeSymlink, header.Linkname
		case tar.TypeLink:
			entry.Link = path.Clean(header.Linkname)
		default:
			entry.Mode |= fs.ModeIrregular
		}
		if err := w.visitEntry(entry, reader); err != nil {
			return err
		}
	}
}

func (w *walker) visitEntry(entry Entry, content io.Reader) error {
	w.entries++
	if w.entries > MaxEntries {
		return errTooManyEntries
	}
	name := entry.Path
	w.nameBytes += len(name) + len(entry.Link)
	if w.nameBytes > maxNameBytes {
		return fmt.Errorf("has more than the maximum of %d MiB of names", maxNameBytes>>20)
	}
	var err error
	entry.Path, err = jobs.CleanPath(name)
	if err == nil {
		err = w.check(entry)
	}
	if err != nil {
		return fmt.Errorf("cannot have %.200q: %w", name, err)
	}
	w.remaining -= entry.Size
	if w.remaining < 0 {
		return fmt.Errorf("passes the %d MB of limits.disk_mb when %.200q is unpacked", w.maxBytes>>20, name)
	}
	if entry.Path == "." {
		return nil
	}
	// A name from a PAX header would keep all of that header in memory.
	entry.Path, entry.Link = strings.Clone(entry.Path), strings.Clone(entry.Link)
	w.kinds[entry.Path] = entry.Mode.Type()
	if entry.Size == 0 {
		content = bytes.NewReader(nil)
	}
	return w.visit(entry, content)
}

func (w *walker) check(entry Entry) error {
	for end := strings.LastIndexByte(entry.Path, '/'); end > 0; end = strings.LastIndexByte(entry.Path[:end], '/') {
		dir := entry.Path[:end]
		if kind, known := w.kinds[dir]; known && kind != fs.ModeDir {
			return fmt.Errorf("it lies beneath %.200q, which is a link or a file", dir)
		}
	}
	kind := entry.Mode.Type()
	target, known := w.kinds[entry.Link]
	switch {
	case kind != 0 && kind != fs.ModeDir && kind != fs.ModeSymlink:
		return errors.New("it is no file, directory or link")
	case entry.Path == "." && kind != fs.ModeDir:
		return errors.New("it would replace the working directory")
	case kind == fs.ModeSymlink && (entry.Link == "" || len(entry.Link) > 4095 || strings.Contains(entry.Link, "\x00")):
		return errors.New("the link has no valid target")
	case kind == 0 && entry.Link != "" && (!known || target != 0 || entry.Link == entry.Path):
		return errors.New("it is a hard link to no earlier file of the archive")
	}
	return nil
}
