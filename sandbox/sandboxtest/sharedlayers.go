package sandboxtest

import (
	"archive/tar"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/image/layer"
	"example.com/kiln/sandbox/image/layer/layertest"
)

func writeFile(t *testing.T, write func(*os.File) error) string {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "file"))
	check(t, err)
	check(t, errors.Join(write(file), file.Close()))
	return file.Name()
}

// LayeredImage returns the base image beneath 100 more shared layers, most of them too large to be copied for their size alone.
// CheckLayeredImage knows what is in them.
func LayeredImage(t *testing.T, root bool, maxLayers int) sandbox.Image {
	t.Helper()
	paths := []string{writeFile(t, func(file *os.File) error {
		builder := layer.NewBuilder(file, &layer.Budget{MaxBytes: layer.DefaultMaxImageBytes})
		return errors.Join(layer.WalkTree(WithOwners(t, Image(t, "base")).RootFS, "", builder.Add), builder.Finish())
	})}
	add := func(entries ...layertest.Entry) {
		padding := layertest.File(fmt.Sprint("pad/", len(paths)), strings.Repeat("x", 300<<10+len(paths)%7<<12))
		paths = append(paths, layertest.Write(t, append(entries, padding)...))
	}
	add(layertest.Dir("app", 0o750).Of(7, 8), layertest.File("app/old", "old"), layertest.File("app/sub/old", "old"), layertest.File("gone/file", "gone"))
	add(layertest.File("app/.wh..wh..opq", ""), layertest.File("app/sub/new", "new").Of(7, 8), layertest.File(".wh.gone", ""), layertest.File("etc/.wh.issue", ""))
	add(layertest.File("app/tool", "tool").With(0o4711), layertest.Link(tar.TypeLink, "app/same", "app/tool"), layertest.File("work/brought", "brought"))
	for len(paths) <= 100 {
		add(layertest.File("app/last", fmt.Sprint(len(paths))))
	}

	stack, err := layer.Open(paths, root)
	check(t, err)
	defer stack.Close()
	check(t, stack.PrepareForJobs())
	top := writeFile(t, func(file *os.File) error { return stack.WriteTop(file, maxLayers) })
	return sandbox.Image{Name: "layered", Digest: top, RootFS: top, Layers: stack.Mounted(maxLayers), ScratchFiles: true}
}

// CheckLayeredImage returns a script that describes the files of LayeredImage, and what it must print.
func CheckLayeredImage(root bool) (script, want string) {
	script = `cd /; find app -printf '%p %m %U:%G\n' | sort; cat app/last app/same; echo; ls pad | wc -l; stat -c %h app/tool; ls -d gone etc/issue 2>/dev/null; id -un 1000`
	want = "app 750 1000:1000\napp/last 644 1000:1000\napp/same 711 1000:1000\napp/sub 755 1000:1000\napp/sub/new 644 1000:1000\napp/tool 711 1000:1000\n"
	if root {
		want = "app 750 7:8\napp/last 644 0:0\napp/same 4711 0:0\napp/sub 755 0:0\napp/sub/new 644 7:8\napp/tool 4711 0:0\n"
	}
	return script, want + "100tool\n100\n2\nsandbox"
}

// sharedLayers checks that a stack of layers shows what the image has, and can be changed like any other.
func (s suite) sharedLayers(t *testing.T) {
	spec := s.spec()
	spec.Image = LayeredImage(t, spec.Root, s.Backend.MaxLayers())
	if !spec.Disk {
		spec.Writable = []string{"/app"}
	}
	_, mounts := s.Backend.(sandbox.LayerMounter)
	script, want := CheckLayeredImage(spec.Root)
	// The last of them starts from a snapshot, where the backend has those.
	for range sandbox.TemplateAfter + 1 {
		b := s.startWith(t, spec)
		b.expect(bash(script), want)
		b.expect(bash("set -e; rm -r /app/sub; echo more >>/app/last; cat /app/last; touch /tmp/new new"), "100more")
		if mounts {
			b.expect(bash("echo ' and kept' >>brought; cat brought"), "brought and kept")
		}
		b.destroy()
	}

	spec.LongLived = true
	first := s.startWith(t, spec)
	if !first.CanCheckpoint() {
		return
	}
	first.output(bash("echo changed >/app/last"))
	spec.Checkpoint = t.TempDir()
	check(t, first.Checkpoint(t.Context(), spec.Checkpoint))
	first.destroy()
	s.startWith(t, spec).expect(bash("cat /app/last /app/sub/new"), "changed\nnew")
}
