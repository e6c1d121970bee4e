// Package archive reads a job's tar, tar.gz or zip, and refuses the entries that
// would leave its directory or its disk limit. It writes no files.
package archive

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"
	"time"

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

const maxNameBytes = 32 << 20

// Check reads all of an archive. Its error follows the words "the archive".
func Check(data []byte, maxBytes int64) error {
	return Walk(data, maxBytes, func(entry Entry, content io.Reader) error {
		if n, err := io.Copy(io.Discard, content); err != nil || n != entry.Size {
			return fmt.Errorf("is damaged at %.200q: %w", entry.Path, cmp.Or(err, io.ErrUnexpectedEOF))
		}
		return nil
	})
}

// Walk gives each entry to visit, for as long as all are sound and come to at most maxBytes.
func Walk(data []byte, maxBytes int64, visit func(Entry, io.Reader) error) error {
	w := walker{maxBytes: maxBytes, room: maxBytes, kinds: map[string]fs.FileMode{}, visit: visit}
	switch {
	case bytes.HasPrefix(data, []byte("PK\x03\x04")), bytes.HasPrefix(data, []byte("PK\x05\x06")):
		return w.walkZip(data)
	case bytes.HasPrefix(data, []byte("\x1f\x8b")):
		plain, err := gzip.NewReader(bytes.NewReader(data))
		if err != nil {
			return fmt.Errorf("is damaged: %w", err)
		}
		// Headers take room too, and could otherwise be unpacked without end.
		const headerBytes = 4 << 10
		bounded := io.LimitReader(plain, maxBytes+MaxEntries*headerBytes)
		if err := w.walkTar(bounded); err != nil {
			return err
		}
		// The checksum comes last.
		if _, err := io.Copy(io.Discard, bounded); err != nil {
			return fmt.Errorf("is damaged: %w", err)
		}
		return nil
	case len(data) == 0:
		return errors.New("is empty; send a tar, tar.gz or zip")
	default:
		return w.walkTar(bytes.NewReader(data))
	}
}

type walker struct {
	maxBytes, room     int64
	entries, nameBytes int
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
		if err := w.admit(entry, reader); err != nil {
			return err
		}
	}
}

func (w *walker) walkZip(data []byte) error {
	reader, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return fmt.Errorf("is damaged: %w", err)
	}
	for _, file := range reader.File {
		if err := w.admitZipped(file); err != nil {
			return err
		}
	}
	return nil
}

func (w *walker) admitZipped(file *zip.File) error {
	const encrypted, madeOnUnix, maxLinkBytes = 1, 3, 4096
	content, err := file.Open()
	if err != nil || file.Flags&encrypted != 0 {
		return fmt.Errorf("has %.200q, which is encrypted, damaged or not compressed by deflate", file.Name)
	}
	defer content.Close()

	entry := Entry{Path: file.Name, Mode: file.Mode() & (fs.ModeType | fs.ModePerm), ModTime: file.Modified}
	if onUnix := file.CreatorVersion>>8 == madeOnUnix; !onUnix || entry.Mode.Perm() == 0 {
		entry.Mode = entry.Mode.Type() | 0o644
		if !onUnix {
			entry.Path = strings.ReplaceAll(entry.Path, `\`, "/") // As some tools on Windows write it.
		}
		if strings.HasSuffix(entry.Path, "/") {
			entry.Mode = fs.ModeDir | 0o755
		}
	}
	switch entry.Mode.Type() {
	case 0:
		entry.Size = int64(min(file.UncompressedSize64, 1<<62))
	case fs.ModeSymlink:
		link, err := io.ReadAll(io.LimitReader(content, maxLinkBytes))
		if err != nil {
			return fmt.Errorf("is damaged at %.200q: %w", file.Name, err)
		}
		entry.Link = string(link)
	}
	return w.admit(entry, content)
}

func (w *walker) admit(entry Entry, content io.Reader) error {
	if w.entries++; w.entries > MaxEntries {
		return fmt.Errorf("has more than the maximum of %d entries", MaxEntries)
	}
	name := entry.Path
	if w.nameBytes += len(name) + len(entry.Link); w.nameBytes > maxNameBytes {
		return fmt.Errorf("has more than the maximum of %d MiB of names", maxNameBytes>>20)
	}
	var err error
	if entry.Path, err = jobs.CleanPath(name); err == nil {
		err = w.check(entry)
	}
	if err != nil {
		return fmt.Errorf("cannot have %.200q: %w", name, err)
	}
	if w.room -= entry.Size; w.room < 0 {
		return fmt.Errorf("passes the %d MB of limits.disk_mb when %.200q is unpacked", w.maxBytes>>20, name)
	}
	if entry.Path == "." {
		return nil
	}
	w.kinds[entry.Path] = entry.Mode.Type()
	if entry.Size == 0 {
		content = bytes.NewReader(nil)
	}
	return w.visit(entry, content)
}

func (w *walker) check(entry Entry) error {
	for dir := path.Dir(entry.Path); dir != "."; dir = path.Dir(dir) {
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
