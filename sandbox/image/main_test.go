package image

import (
	"archive/tar"
	"bytes"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/image/layer"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func missing(t *testing.T, what string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatal(what)
	}
	t.Skip(what)
}

func openStore(t *testing.T, dir string) *Store {
	t.Helper()
	if _, err := exec.LookPath("mkfs.erofs"); err != nil {
		missing(t, "mkfs.erofs is not installed: run deploy/setup worker")
	}
	store, err := Open(dir, slog.New(slog.DiscardHandler))
	must(t, err)
	t.Cleanup(func() { must(t, store.Close()) })
	return store
}

var fileTime = time.Date(2021, time.March, 4, 5, 6, 7, 0, time.UTC)

// tarOf makes an archive of "dir/", "file=text", "symlink->target", "hardlink=>target" and "device!".
func tarOf(t testing.TB, entries ...string) []byte {
	t.Helper()
	var buffer bytes.Buffer
	archive := tar.NewWriter(&buffer)
	for _, entry := range entries {
		header, text := &tar.Header{Mode: 0o644, ModTime: fileTime}, ""
		switch {
		case strings.Contains(entry, "->"):
			header.Typeflag = tar.TypeSymlink
			header.Name, header.Linkname, _ = strings.Cut(entry, "->")
		case strings.Contains(entry, "=>"):
			header.Typeflag = tar.TypeLink
			header.Name, header.Linkname, _ = strings.Cut(entry, "=>")
		case strings.HasSuffix(entry, "/"):
			header.Typeflag, header.Name, header.Mode = tar.TypeDir, entry, 0o755
		case strings.HasSuffix(entry, "!"):
			header.Typeflag, header.Name = tar.TypeChar, strings.TrimSuffix(entry, "!")
		default:
			header.Name, text, _ = strings.Cut(entry, "=")
			header.Typeflag, header.Size = tar.TypeReg, int64(len(text))
		}
		must(t, archive.WriteHeader(header))
		_, err := io.WriteString(archive, text)
		must(t, err)
	}
	must(t, archive.Close())
	return buffer.Bytes()
}

func writeTemp(t *testing.T, data []byte) string {
	t.Helper()
	name := filepath.Join(t.TempDir(), "archive.tar")
	must(t, os.WriteFile(name, data, 0o600))
	return name
}

// add adds source under the name "app".
func add(t *testing.T, store *Store, source Source) sandbox.Image {
	t.Helper()
	_, err := store.Add(t.Context(), "app", source)
	must(t, err)
	image, err := store.Get(t.Context(), "app")
	must(t, err)
	return image
}

type storedFile struct {
	*tar.Header
	text string
}

func filesOf(t *testing.T, image sandbox.Image) map[string]storedFile {
	t.Helper()
	files := map[string]storedFile{}
	must(t, layer.WalkTree(image.RootFS, "", func(header *tar.Header, data io.Reader) error {
		text, err := io.ReadAll(data)
		files[header.Name] = storedFile{header, string(text)}
		return err
	}))
	return files
}

// listing gives what lies beneath dir in an image, in tarOf's notation.
func listing(t *testing.T, image sandbox.Image, dir string) (entries []string) {
	t.Helper()
	must(t, layer.WalkTree(image.RootFS, "", func(header *tar.Header, data io.Reader) error {
		text, err := io.ReadAll(data)
		if strings.HasPrefix(header.Name, dir+"/") {
			mark := map[byte]string{tar.TypeDir: "/", tar.TypeReg: "=", tar.TypeSymlink: "->", tar.TypeLink: "=>"}[header.Typeflag]
			entries = append(entries, header.Name+mark+header.Linkname+string(text))
		}
		return err
	}))
	return entries
}

func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got error %v, want one that says %q", err, words)
	}
}
