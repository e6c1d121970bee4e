package image

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/image/layer"
)

func TestEveryImageHasTheSameFrame(t *testing.T) {
	image := add(t, openStore(t, t.TempDir()), Source{Ref: writeTemp(t, tarOf(t,
		"keep/file=1", "work->/keep", "home->keep", "run=file", "tmp/old=1", "dev/disk!", ".kiln/kiln-agent=fake",
		"lib/passwd=root:x:0:0::/root:/bin/sh\nnode:x:1000:1000::/home/node:/bin/sh\nsandbox:x:7:7::/:/bin/sh\nweb:x:33:1000::/:/bin/sh",
		"etc/passwd->/lib/passwd", "etc/resolv.conf->/keep/file", "etc/hosts=>keep/file",
	))})
	files := filesOf(t, image)
	for _, point := range mountPoints {
		if file, ok := files[point[1:]]; !ok || file.Typeflag != tar.TypeDir || len(listing(t, image, point[1:])) > 0 {
			t.Errorf("%s is not an empty directory", point)
		}
	}
	for name, want := range map[string]string{
		"keep/file":       "1",
		"etc/passwd":      "root:x:0:0::/root:/bin/sh\nsandbox:x:1000:1000::/home/sandbox:/bin/sh\nnode:x:1000:1000::/home/node:/bin/sh\nweb:x:33:1000::/:/bin/sh\n",
		"etc/group":       "root:x:0:\nsandbox:x:1000:\n",
		"etc/hosts":       "127.0.0.1\tlocalhost sandbox\n::1\tlocalhost ip6-localhost ip6-loopback\n",
		"etc/hostname":    "sandbox\n",
		"etc/resolv.conf": "",
	} {
		if file, ok := files[name]; !ok || file.Typeflag != tar.TypeReg || file.text != want {
			t.Errorf("%s is %+v, want a file with %q", name, file, want)
		}
	}
	if got := files["keep/file"].ModTime; !got.Equal(fileTime) {
		t.Errorf("a file's time became %v", got)
	}

	described, err := exec.Command("dump.erofs", "--path=/keep/file", image.RootFS).Output()
	must(t, err)
	if !regexp.MustCompile(`Uid: 1000\s+Gid: 1000`).Match(described) {
		t.Errorf("the job does not own the file:\n%s", described)
	}
}

func TestConversionDisarmsWhatABuildLeft(t *testing.T) {
	openStore(t, t.TempDir())
	tree, image := t.TempDir(), sandbox.Image{RootFS: filepath.Join(t.TempDir(), "root")}
	must(t, os.WriteFile(filepath.Join(tree, "su"), nil, 0o600))
	must(t, os.Chmod(filepath.Join(tree, "su"), fs.ModeSetuid|fs.ModeSetgid|0o755))
	must(t, syscall.Mkfifo(filepath.Join(tree, "pipe"), 0o666))
	must(t, convert(t.Context(), tree, image.RootFS))
	if files := filesOf(t, image); files["su"].Mode != 0o755 || files["pipe"].Header != nil {
		t.Errorf("su has mode %o, and the pipe is %v", files["su"].Mode, files["pipe"].Header)
	}
}

func TestExportGivesBackEveryByte(t *testing.T) {
	// Sizes around whole blocks, in a directory of many blocks.
	random, want, dir := rand.NewChaCha8([32]byte{}), map[string][]byte{}, t.TempDir()
	for i := range 600 {
		name, data := fmt.Sprint(i, strings.Repeat("n", i%200)), make([]byte, max(i%4*4096+i/4-75, 0))
		_, _ = random.Read(data)
		want[name] = data
		must(t, os.WriteFile(filepath.Join(dir, name), data, 0o644))
	}
	var exported bytes.Buffer
	archive := tar.NewWriter(&exported)
	must(t, layer.ExportTree(add(t, openStore(t, t.TempDir()), Source{Ref: dir}).RootFS, "", archive))
	must(t, archive.Close())

	out := t.TempDir()
	must(t, extract(t.Context(), out, false, walkTar(&exported)))
	for name, data := range want {
		if got, err := os.ReadFile(filepath.Join(out, name)); err != nil || !bytes.Equal(got, data) {
			t.Fatalf("%s, of %d bytes, came back with %d: %v", name, len(data), len(got), err)
		}
	}
}
