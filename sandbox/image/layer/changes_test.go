package layer_test

import (
	"archive/tar"
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/image/layer"
	lt "example.com/kiln/sandbox/image/layer/layertest"
	"example.com/kiln/sandbox/wire"
)

func listing(dir string, names ...string) lt.Entry {
	entry := lt.File(dir, strings.Join(names, "\x00")+"\x00").With(0o700)
	entry.Typeflag = wire.ListingType
	return entry
}

var everyChange = []lt.Entry{
	lt.Dir("/usr/etc", 0),
	lt.File("/usr/etc/new", strings.Repeat("x", 5000)),
	lt.Link(tar.TypeLink, "/usr/etc/same", "/usr/etc/new"),
	lt.Link(tar.TypeSymlink, "/usr/etc/soft", "new"),
	listing("/usr/etc", "kept", "new", "same", "soft"),
}

func smallSpec(t testing.TB) sandbox.Spec {
	return mount(t, 8, lt.Write(t, lt.Dir("usr", 0o751).Of(3, 4), lt.File("usr/etc/kept", "kept"), lt.File("usr/etc/deleted", "")))
}

func writeChanges(t testing.TB, path string, spec sandbox.Spec, changes []byte) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(layer.WriteChanges(t.Context(), file, bytes.NewReader(changes), spec), file.Close())
}

func TestALayerOfChangesHidesWhatWasDeleted(t *testing.T) {
	spec, path := smallSpec(t), filepath.Join(t.TempDir(), "changes")
	must(t, writeChanges(t, path, spec, lt.Tar(t, everyChange...)))
	fsck(t, path)
	spec.Layers = []string{path}
	expect(t, describeSpec(t, spec),
		"usr 5 751 3:4", "usr/etc 5 700 0:0", "usr/etc/kept 0 644 0:0 kept", "usr/etc/new 0 644 0:0 xxxxxxxx",
		"usr/etc/same 1 644 0:0 usr/etc/new", "usr/etc/soft 2 777 0:0 new")
}

func TestChangesThatCannotBeALayer(t *testing.T) {
	spec := smallSpec(t)
	for name, changes := range map[string][]byte{
		"a FIFO":                lt.Tar(t, lt.Link(tar.TypeFifo, "/fifo", "")),
		"a link to nothing":     lt.Tar(t, lt.Link(tar.TypeLink, "/a", "/b")),
		"a link to a directory": lt.Tar(t, lt.File("/a/file", ""), lt.Link(tar.TypeLink, "/a/b", "/a")),
		"a file as the root":    lt.Tar(t, lt.File(".", "")),
		"a path that leaves":    lt.Tar(t, lt.File("/../../up", "")),
		"a long name":           lt.Tar(t, lt.File(strings.Repeat("x", 256), "")),
		"a deep path":           lt.Tar(t, lt.File(strings.Repeat("/x", 3000), "")),
		"half a file":           lt.Tar(t, everyChange...)[:2000],
	} {
		if err := writeChanges(t, filepath.Join(t.TempDir(), "changes"), spec, changes); !isInvalid(err) {
			t.Errorf("%s gave %v", name, err)
		}
	}
}

// FuzzWriteChanges checks that any bytes are either refused, or give a layer that can be read.
func FuzzWriteChanges(f *testing.F) {
	spec, path := smallSpec(f), filepath.Join(f.TempDir(), "changes")
	f.Add(lt.Tar(f, everyChange[2:]...))
	f.Add(lt.Tar(f, everyChange[3:]...))
	f.Fuzz(func(t *testing.T, changes []byte) {
		if err := writeChanges(t, path, spec, changes); !isInvalid(err) {
			must(t, err)
			layered := spec
			layered.Layers = []string{path}
			describeSpec(t, layered)
		}
	})
}
