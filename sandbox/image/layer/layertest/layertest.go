// Package layertest makes the layers of images for tests.
package layertest

import (
	"archive/tar"
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"example.com/kiln/sandbox/image/layer"
)

// Entry is one entry of a tar.
type Entry struct {
	tar.Header
	Text string
}

// File returns a regular file of root's.
func File(name, text string) Entry {
	return Entry{tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: 0o644, Size: int64(len(text)), ModTime: time.Unix(1e9, 0)}, text}
}

// Dir returns a directory of root's.
func Dir(name string, mode int64) Entry {
	return Entry{Header: tar.Header{Typeflag: tar.TypeDir, Name: name, Mode: mode, ModTime: time.Unix(1e9, 0)}}
}

// Link returns a hard or a symbolic link.
func Link(kind byte, name, target string) Entry {
	return Entry{Header: tar.Header{Typeflag: kind, Name: name, Linkname: target, Mode: 0o777, ModTime: time.Unix(1e9, 0)}}
}

// Of returns the entry with another owner.
func (e Entry) Of(uid, gid int) Entry {
	e.Uid, e.Gid = uid, gid
	return e
}

// With returns the entry with another mode.
func (e Entry) With(mode int64) Entry {
	e.Mode = mode
	return e
}

// Tar returns the entries as a tar.
func Tar(t testing.TB, entries ...Entry) []byte {
	t.Helper()
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	var err error
	for _, entry := range entries {
		err = errors.Join(err, layer.CopyTo(archive)(&entry.Header, bytes.NewBufferString(entry.Text)))
	}
	if err := errors.Join(err, archive.Close()); err != nil {
		t.Fatal(err)
	}
	return packed.Bytes()
}

// Convert writes a tar as a shared layer, within the default bounds.
func Convert(t testing.TB, path string, packed []byte) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer file.Close()
	builder := layer.NewBuilder(file, &layer.Budget{MaxBytes: layer.DefaultMaxImageBytes})
	if err := layer.ReadTar(t.Context(), bytes.NewReader(packed), builder.AddOCI); err != nil {
		return err
	}
	return builder.Finish()
}

// Write returns the path of a shared layer with the entries, which lasts until the test ends.
func Write(t testing.TB, entries ...Entry) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "layer")
	if err := Convert(t, path, Tar(t, entries...)); err != nil {
		t.Fatal(err)
	}
	return path
}
