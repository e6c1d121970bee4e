package layer

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"example.com/kiln/internal/readerr"
	"example.com/kiln/sandbox/image/erofs"
)

// whiteoutPrefix begins the name of an entry that deletes a file of the layers beneath.
const whiteoutPrefix = ".wh."

// Visitor takes the files of a tree as tar entries, each directory before what is in it.
type Visitor func(header *tar.Header, data io.Reader) error

// ReadTar visits the entries of a tar. If that is damaged or cut short, the error is an *InvalidError.
// So the caller must tell for itself whether the stream has failed.
func ReadTar(ctx context.Context, stream io.Reader, visit Visitor) error {
	meter := &skipMeter{ctx: ctx, stream: stream}
	archive := tar.NewReader(meter)
	for ctx.Err() == nil {
		meter.skipping = true
		header, err := archive.Next()
		meter.skipping = false
		if ctx.Err() != nil {
			break
		}
		// An error that only wraps it is no end of the tar.
		if err == io.EOF {
			return nil
		}
		if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
			return invalid("it is not a whole tar: %v", err)
		}
		if err := visit(header, entryReader{ctx, archive}); err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

// maxSkippedBytes bounds the headers of a tar and the data that no visitor reads, which no Budget counts.
const maxSkippedBytes = 4 << 30

// skipMeter counts what is read while it is skipping.
type skipMeter struct {
	ctx      context.Context
	stream   io.Reader
	skipping bool
	skipped  int64
}

func (m *skipMeter) Read(buffer []byte) (int, error) {
	if m.skipped > maxSkippedBytes {
		return 0, fmt.Errorf("more than the maximum of %d GiB of it belong to no file", maxSkippedBytes>>30)
	}
	n, err := m.stream.Read(buffer)
	if m.skipping {
		m.skipped += int64(n)
	}
	return n, cmp.Or(err, m.ctx.Err())
}

// entryReader tells a fault of the tar from one of the file that it is copied to.
type entryReader struct {
	ctx     context.Context
	archive *tar.Reader
}

func (r entryReader) Read(buffer []byte) (int, error) {
	n, err := r.archive.Read(buffer)
	if r.ctx.Err() != nil {
		return n, context.Cause(r.ctx)
	}
	if err != nil && err != io.EOF { //nolint:errorlint // An error that only wraps it is no end of the file.
		err = invalid("it is not a whole tar: %v", err)
	}
	return n, err
}

// AddOCI is like Add, for an entry of an OCI layer, which may be a whiteout.
func (b *Builder) AddOCI(header *tar.Header, data io.Reader) error {
	dir, name := path.Split(strings.TrimRight(header.Name, "/"))
	hidden, isWhiteout := strings.CutPrefix(name, whiteoutPrefix)
	switch {
	case name == opaqueMark:
		// The mark is located, and not its directory, so that the directory is made.
		parent, _, err := b.locate(header.Name)
		if err != nil {
			return err
		}
		return b.hide(parent, "")
	case strings.Contains(header.Name, whiteoutPrefix+whiteoutPrefix):
		return nil // It is bookkeeping of AUFS, which old images have.
	case !isWhiteout:
		return b.Add(header, data)
	case hidden == "" || hidden == "." || hidden == "..":
		return invalid("the whiteout %.300q names no file", header.Name)
	}
	return b.Delete(dir + hidden)
}

// Walk visits a file under the given name, and all beneath it in order of name.
// A second name of a file comes as a hard link.
func (f *File) Walk(name string, visit Visitor) error {
	return f.walk(name, map[erofs.ID]string{}, visit)
}

func (f *File) walk(name string, firstNames map[erofs.ID]string, visit Visitor) (err error) {
	header := &tar.Header{Name: name, Mode: int64(f.Mode &^ unix.S_IFMT), Uid: int(f.UID), Gid: int(f.GID), ModTime: f.ModTime}
	var data io.Reader = bytes.NewReader(nil)
	switch {
	case f.IsDir():
		header.Typeflag = tar.TypeDir
	case f.IsSymlink():
		header.Typeflag = tar.TypeSymlink
		header.Linkname, err = f.Readlink()
	case f.Type() == unix.S_IFIFO:
		header.Typeflag = tar.TypeFifo
	case isWhiteout(f.Attr):
		header.Typeflag, header.Name = tar.TypeReg, path.Join(path.Dir(name), whiteoutPrefix+path.Base(name))
	case f.id != erofs.ID{} && firstNames[f.id] != "":
		header.Typeflag, header.Linkname = tar.TypeLink, firstNames[f.id]
	default:
		header.Typeflag, header.Size, data = tar.TypeReg, f.Size, f.Data()
		firstNames[f.id] = name
	}
	if err != nil {
		return err
	}
	if err := visit(header, data); err != nil {
		return err
	}
	children, err := f.peekDir()
	if err != nil {
		return err
	}
	for _, child := range slices.Sorted(maps.Keys(children)) {
		if err := children[child].walk(path.Join(name, child), firstNames, visit); err != nil {
			return err
		}
	}
	return nil
}

// WalkTree visits one tree of an EROFS file as an OCI layer, with an entry for each whiteout.
// tree is "" for the file's root, or names a tree of a shared layer.
func WalkTree(file, tree string, visit Visitor) error {
	reader, err := erofs.Open(file)
	if err != nil {
		return err
	}
	defer reader.Close()
	root := reader.Root
	if tree != "" {
		trees, err := root.ReadDir()
		if err != nil {
			return err
		}
		root = trees[tree]
	}
	top := newFile(source{files: root})
	top.showsWhiteouts = true
	return top.Walk(".", visit)
}

// ExportTree is like WalkTree. It writes the entries to archive, and leaves that open for more.
func ExportTree(file, tree string, archive *tar.Writer) error {
	return WalkTree(file, tree, CopyTo(archive))
}

// CopyTo returns a visitor that writes what it is given to archive.
func CopyTo(archive *tar.Writer) Visitor {
	return func(header *tar.Header, data io.Reader) error {
		// The writer would round the time, and Python would then take half of its compiled files for stale.
		exact := *header
		exact.ModTime = header.ModTime.Truncate(time.Second)
		if err := archive.WriteHeader(&exact); err != nil {
			return err
		}
		_, err := io.Copy(archive, data)
		return err
	}
}

// ReadArchive is like ReadTar, for a tar that may be compressed. It reads the stream to its end, where a checksum may be.
// An error of the stream is returned as it is, since the damage that follows from it is not the tar's.
func ReadArchive(ctx context.Context, stream io.Reader, visit Visitor) error {
	var streamErr error
	watched := readerr.Map(stream, func(err error) error {
		streamErr = err
		return err
	})
	plain, err := Decompress(watched)
	if err == nil {
		err = errors.Join(ReadTar(ctx, plain, visit), plain.Close())
	}
	if err == nil {
		_, err = io.Copy(io.Discard, watched)
	}
	return cmp.Or(streamErr, err)
}
