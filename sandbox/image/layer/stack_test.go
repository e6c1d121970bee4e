package layer_test

import (
	"archive/tar"
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/image/layer"
	lt "example.com/kiln/sandbox/image/layer/layertest"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func isInvalid(err error) bool { return errors.As(err, new(*layer.InvalidError)) }

func fsck(t testing.TB, path string) {
	t.Helper()
	if output, err := exec.CommandContext(t.Context(), "fsck.erofs", "--extract", path).CombinedOutput(); err != nil {
		t.Errorf("fsck.erofs: %v: %s", err, output)
	}
}

// mount returns the spec of a sandbox with root, on a stack of which at most limit layers are mounted.
func mount(t testing.TB, limit int, layers ...string) sandbox.Spec {
	t.Helper()
	stack, err := layer.Open(layers, true)
	must(t, err)
	defer stack.Close()
	top, err := os.Create(filepath.Join(t.TempDir(), "top"))
	must(t, err)
	must(t, errors.Join(stack.WriteTop(top, limit), top.Close()))
	return sandbox.Spec{Root: true, Image: sandbox.Image{RootFS: top.Name(), Layers: stack.Mounted(limit)}}
}

func describe(t testing.TB, stack *layer.Stack) (lines []string) {
	t.Helper()
	defer stack.Close()
	must(t, stack.Root.Walk(".", func(header *tar.Header, data io.Reader) error {
		text, err := io.ReadAll(io.LimitReader(data, 8))
		if header.Name != "." {
			lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s %c %o %d:%d %s%s", header.Name, header.Typeflag, header.Mode, header.Uid, header.Gid, text, header.Linkname)))
		}
		return err
	}))
	return lines
}

func describeSpec(t testing.TB, spec sandbox.Spec) []string {
	t.Helper()
	stack, err := layer.OpenSpec(spec)
	must(t, err)
	return describe(t, stack)
}

func expect(t testing.TB, got []string, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("the files differ (-want +got):\n%s", diff)
	}
}

// model is a plain account of what applying layers does, by path.
type model map[string]string

func (m model) remove(name string, self bool) {
	maps.DeleteFunc(m, func(other, _ string) bool { return strings.HasPrefix(other, name+"/") || self && other == name })
}

// apply takes the whiteouts first, since they spare their own layer.
func (m model) apply(entries []lt.Entry) {
	for _, entry := range entries {
		dir, base := path.Dir(entry.Name), path.Base(entry.Name)
		if base == ".wh..wh..opq" {
			m.remove(dir, false)
		} else if hidden, ok := strings.CutPrefix(base, ".wh."); ok {
			m.remove(path.Join(dir, hidden), true)
		}
	}
	for _, entry := range entries {
		switch {
		case strings.Contains(entry.Name, ".wh."):
		case entry.Typeflag == tar.TypeDir:
			m[entry.Name] = fmt.Sprintf("5 %o 0:0", entry.Mode)
		default:
			m.remove(entry.Name, true)
			m[entry.Name] = fmt.Sprintf("0 %o 0:0 %.8s", entry.Mode, entry.Text)
		}
	}
}

func drawDir(t *rapid.T, dir string, depth int) (entries []lt.Entry) {
	if dir != "." && rapid.IntRange(0, 4).Draw(t, "opaque") == 0 {
		entries = append(entries, lt.File(dir+"/.wh..wh..opq", ""))
	}
	for _, base := range []string{"a", "b"} {
		name := path.Join(dir, base)
		switch kind := rapid.IntRange(0, 4).Draw(t, "kind"); {
		case kind >= 3 && depth < 3:
			entries = append(append(entries, lt.Dir(name, rapid.Int64Range(0o750, 0o752).Draw(t, "mode"))), drawDir(t, name, depth+1)...)
		case kind >= 2:
			entries = append(entries, lt.File(name, fmt.Sprint(rapid.IntRange(1, 99).Draw(t, "text"))))
		}
		if rapid.IntRange(0, 4).Draw(t, "whiteout") == 0 {
			entries = slices.Insert(entries, len(entries)*rapid.IntRange(0, 1).Draw(t, "last"), lt.File(path.Join(dir, ".wh."+base), ""))
		}
	}
	return entries
}

func TestAnyChoiceOfMountedLayersShowsTheSameFiles(t *testing.T) {
	if os.Getenv("RAPID_SEED") == "" {
		must(t, flag.Set("rapid.seed", "1"))
	}
	rapid.Check(t, func(rt *rapid.T) {
		files := model{}
		var paths []string
		for i := range rapid.IntRange(1, 6).Draw(rt, "layers") {
			entries := append(drawDir(rt, ".", 0), lt.File(fmt.Sprint("pad", i), strings.Repeat("x", 1+rapid.IntRange(0, 4).Draw(rt, "size")*150<<10)))
			files.apply(entries)
			paths = append(paths, lt.Write(t, entries...))
		}
		var want []string
		for _, name := range slices.Sorted(maps.Keys(files)) {
			want = append(want, name+" "+files[name])
		}
		if diff := cmp.Diff(want, describeSpec(t, mount(t, rapid.IntRange(0, 6).Draw(rt, "limit"), paths...))); diff != "" {
			rt.Fatal(diff)
		}
	})
}

func TestALayerThatImagesShareIsNotCopied(t *testing.T) {
	base := lt.Write(t, lt.File("usr/big", strings.Repeat("x", 4<<20)), lt.File("usr/gone", ""))
	spec := mount(t, 8, base, lt.Write(t, lt.File("usr/.wh.gone", "")), base)
	top, err := os.Stat(spec.Image.RootFS)
	must(t, err)
	if !slices.Equal(spec.Image.Layers, []string{base}) || top.Size() > 16<<10 {
		t.Errorf("mounted %q, beneath a top layer of %d bytes", spec.Image.Layers, top.Size())
	}
}

func TestADirectoryWithNoEntryKeepsItsOwner(t *testing.T) {
	lower := lt.Write(t, lt.Dir("data", 0o1770).Of(5, 6), lt.Link(tar.TypeSymlink, "via", "/data"), lt.File("via/first", "1"))
	expect(t, describeSpec(t, mount(t, 8, lower, lt.Write(t, lt.File("data/second", strings.Repeat("2", 1<<20))))),
		"data 5 1770 5:6", "data/first 0 644 0:0 1", "data/second 0 644 0:0 22222222", "via 2 777 0:0 /data")
}

func TestTheSameTarGivesTheSameBytesWhichFsckAccepts(t *testing.T) {
	entries := []lt.Entry{lt.Link(tar.TypeSymlink, "long", strings.Repeat("x", 4090)), lt.Link(tar.TypeFifo, "fifo", ""), lt.File("deep/.wh.gone", "")}
	for i := range 700 {
		entries = append(entries, lt.File(fmt.Sprintf("many%d/%s%d", i%3*i%5, strings.Repeat("#", i%40), i), "text"))
	}
	path := lt.Write(t, entries...)
	fsck(t, path)
	first, firstErr := os.ReadFile(path)
	second, secondErr := os.ReadFile(lt.Write(t, entries...))
	must(t, errors.Join(firstErr, secondErr))
	if !bytes.Equal(first, second) {
		t.Error("two conversions differ")
	}
}

func TestJobsGetTheirUserAndMountPoints(t *testing.T) {
	path := lt.Write(t, lt.File("etc/passwd", "app:x:1000:1000::/:/bin/sh\n"), lt.File("proc/stale", ""), lt.Link(tar.TypeSymlink, "work", "/etc"))
	for root, first := range map[bool]string{false: "sandbox:", true: "app:"} {
		stack, err := layer.Open([]string{path}, root)
		must(t, err)
		must(t, stack.PrepareForJobs())
		passwd, err := stack.Root.ReadFile("/etc/passwd")
		must(t, err)
		files := strings.Join(describe(t, stack), "\n")
		if !strings.HasPrefix(string(passwd), first) || strings.Contains(files, "stale") || !strings.Contains(files, "work 5 755 1000:1000") {
			t.Errorf("with root %t, passwd is %q and the files are:\n%s", root, passwd, files)
		}
	}
}

func TestALayerPastItsBudgetIsRefusedBeforeItIsWritten(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "layer"))
	must(t, err)
	defer file.Close()
	builder := layer.NewBuilder(file, &layer.Budget{MaxBytes: 1 << 20})
	if err := builder.Add(&tar.Header{Typeflag: tar.TypeReg, Name: "huge", Size: 1 << 62}, nil); !isInvalid(err) {
		t.Errorf("a huge file gave %v", err)
	}
	budget := layer.Budget{MaxBytes: 1}
	if err := errors.Join(budget.Spend(layer.MaxImageFiles, 0), budget.Spend(1, 0)); !isInvalid(err) {
		t.Errorf("too many files gave %v", err)
	}
}

// FuzzSharedLayer checks that any bytes are either refused, or give a layer that can be stacked.
func FuzzSharedLayer(f *testing.F) {
	path := filepath.Join(f.TempDir(), "layer")
	f.Add(lt.Tar(f, lt.Link(tar.TypeSymlink, "a", "../b"), lt.File("a/.wh.c", ""), lt.File("a/.wh..wh..opq", "")))
	f.Add(lt.Tar(f, lt.File("a", "text"), lt.Link(tar.TypeLink, "b/c", "a"), lt.Link(tar.TypeSymlink, "l", "l"), lt.File("l/x", "")))
	f.Fuzz(func(t *testing.T, packed []byte) {
		if len(packed) > 8<<10 || bytes.Contains(packed, []byte("sparse")) {
			t.Skip("it may unpack to gigabytes")
		}
		if err := lt.Convert(t, path, packed); !isInvalid(err) {
			must(t, err)
			describeSpec(t, mount(t, 0, path))
		}
	})
}
