package image

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/kiln/sandbox/wire"
)

// change is one entry of saved changes. text is a file's bytes, a listing's names or a link's target.
type change struct {
	kind       byte
	name, text string
}

func packChanges(t testing.TB, changes ...change) []byte {
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	for _, c := range changes {
		header := &tar.Header{Typeflag: c.kind, Name: c.name, Mode: 0o755, Size: int64(len(c.text))}
		if c.kind == tar.TypeLink || c.kind == tar.TypeSymlink {
			header.Linkname, header.Size, c.text = c.text, 0, ""
		}
		if err := archive.WriteHeader(header); err != nil {
			t.Fatal(err)
		}
		fmt.Fprint(archive, c.text)
	}
	if err := archive.Close(); err != nil {
		t.Fatal(err)
	}
	return packed.Bytes()
}

// smallRoot returns an image with /etc/kept and /etc/deleted.
func smallRoot(t testing.TB) string {
	file, err := os.Create(filepath.Join(t.TempDir(), "root"))
	if err != nil {
		t.Fatal(err)
	}
	l := layerWriter{erofsWriter: newEROFSWriter(file)}
	l.root = l.newDir()
	for _, name := range []string{"/etc/kept", "/etc/deleted"} {
		err = errors.Join(err, l.add(&tar.Header{Typeflag: tar.TypeReg, Name: name}, strings.NewReader("")))
	}
	if err := errors.Join(err, l.finish(), file.Close()); err != nil {
		t.Fatal(err)
	}
	return file.Name()
}

func writeLayerAt(path, rootFS string, changes []byte) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(WriteLayer(file, bytes.NewReader(changes), rootFS), file.Close())
}

var everyChange = []change{
	{tar.TypeDir, "/etc", ""},
	{tar.TypeReg, "/etc/new", strings.Repeat("x", 5000)},
	{tar.TypeLink, "/etc/same", "/etc/new"},
	{tar.TypeSymlink, "/etc/soft", "new"},
	{wire.ListingType, "/etc", "kept\x00new\x00same\x00soft\x00"},
	{tar.TypeReg, "/../../up", "stays inside"},
}

func TestALayerHasTheChangesAndHidesWhatWasDeleted(t *testing.T) {
	layer := filepath.Join(t.TempDir(), "layer")
	if err := writeLayerAt(layer, smallRoot(t), packChanges(t, everyChange...)); err != nil {
		t.Fatal(err)
	}
	if output, err := exec.CommandContext(t.Context(), "fsck.erofs", "--extract", layer).CombinedOutput(); err != nil {
		t.Errorf("fsck.erofs: %v: %s", err, output)
	}
	file, err := os.Open(layer)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	image, root, err := openEROFS(file)
	if err != nil {
		t.Fatal(err)
	}
	top, _ := image.readDir(root)
	etc, _ := image.readDir(top["etc"])
	var got []string
	for name, id := range etc {
		found, err := image.inode(id)
		if err != nil {
			t.Fatal(err)
		}
		data, _ := io.ReadAll(found.data)
		got = append(got, fmt.Sprintf("%s %o %d %.3s", name, found.mode, len(data), data))
	}
	slices.Sort(got)
	want := []string{"deleted 20000 0 ", "new 100755 5000 xxx", "same 100755 5000 xxx", "soft 120755 3 new"}
	if !slices.Equal(got, want) || etc["new"] != etc["same"] || top["up"] == 0 {
		t.Errorf("the layer has %v, and in /etc %q", top, got)
	}
}

func TestChangesThatCannotBeALayer(t *testing.T) {
	root, whole := smallRoot(t), packChanges(t, everyChange...)
	for name, changes := range map[string][]byte{
		"a FIFO":                packChanges(t, change{tar.TypeFifo, "/fifo", ""}),
		"a link to nothing":     packChanges(t, change{tar.TypeLink, "/a", "/b"}),
		"a link to a directory": packChanges(t, change{tar.TypeDir, "/a", ""}, change{tar.TypeLink, "/a/b", "/a"}),
		"a directory replaced":  packChanges(t, change{tar.TypeDir, "/etc", ""}, change{tar.TypeReg, "/etc", ""}),
		"a file as the root":    packChanges(t, change{tar.TypeReg, "..", ""}),
		"a long name":           packChanges(t, change{tar.TypeReg, strings.Repeat("x", 256), ""}),
		"a deep path":           packChanges(t, change{tar.TypeDir, strings.Repeat("/x", 3000), ""}),
		"half a file":           whole[:2000],
	} {
		if err := writeLayerAt(filepath.Join(t.TempDir(), "layer"), root, changes); !errors.Is(err, ErrNoLayer) {
			t.Errorf("%s gave %v", name, err)
		}
	}
}

// FuzzWriteLayer checks that any bytes give either ErrNoLayer, or a layer that can be read.
func FuzzWriteLayer(f *testing.F) {
	root, layer := smallRoot(f), filepath.Join(f.TempDir(), "layer")
	f.Add(packChanges(f, everyChange[2:]...))
	f.Add(packChanges(f, everyChange[3:]...))
	f.Fuzz(func(t *testing.T, changes []byte) {
		err := writeLayerAt(layer, root, changes)
		if errors.Is(err, ErrNoLayer) {
			return
		}
		if err == nil {
			err = walkRoot(layer, func(*tar.Header, io.Reader) error { return nil })
		}
		if err != nil {
			t.Fatal(err)
		}
	})
}
