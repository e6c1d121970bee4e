package image

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestLayers(t *testing.T) {
	tests := map[string]struct{ lower, upper, want string }{
		"file replaces file":             {"d/a=1", "d/a=2", "d/a=2"},
		"file replaces directory":        {"d/a/b=1", "d/a=2", "d/a=2"},
		"directory replaces link":        {"d/b/ d/a->b", "d/a/ d/a/c=1", "d/a/ d/a/c=1 d/b/"},
		"file replaces link":             {"d/b=1 d/a->b", "d/a=2", "d/a=2 d/b=1"},
		"directories merge":              {"d/a=1", "./d/ /d/b=2", "d/a=1 d/b=2"},
		"whiteout of a tree":             {"d/a/b=1 d/c=2", "d/.wh.a d/.wh.absent", "d/c=2"},
		"whiteout of a link":             {"d/b/c=1 d/a->b", "d/.wh.a", "d/b/ d/b/c=1"},
		"whiteout spares its own layer":  {"d/a/old=1", "d/a/new=2 d/.wh.a", "d/a/ d/a/new=2"},
		"opaque, marked first":           {"d/a=1 d/s/b=2", "d/.wh..wh..opq d/s/c=3", "d/s/ d/s/c=3"},
		"opaque, marked last":            {"d/a=1 d/s/b=2", "d/s/c=3 d/.wh..wh..opq", "d/s/ d/s/c=3"},
		"hard link to a lower layer":     {"d/a=1", "d/b=>d/a", "d/a=1 d/b=>d/a"},
		"hard link outlives its target":  {"d/a=1 d/b=>d/a", "d/.wh.a", "d/b=1"},
		"hard link keeps the old text":   {"d/a=1 d/b=>d/a", "d/a=2", "d/a=2 d/b=1"},
		"through an absolute link":       {"d/real/ lib->/d/real", "lib/a=1", "d/real/ d/real/a=1"},
		"through a link above the root":  {"d/ up->../../..", "up/d/a=1", "d/a=1"},
		"whiteout through a link":        {"d/a=1 d/b=2 lib->/d", "lib/.wh.a", "d/b=2"},
		"devices and their links go":     {"d/a=1 d/disk=2", "d/disk! d/same=>d/disk", "d/a=1"},
		"opaque root keeps only its own": {"d/a=1", "d/b=2 .wh..wh..opq", "d/b=2"},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			store := openStore(t, t.TempDir())
			st, err := store.begin(t.Context(), "app")
			must(t, err)
			defer st.end()
			_, err = st.loader(t.Context()).loadImage(imageOf(t, "", strings.Fields(test.lower), strings.Fields(test.upper)))
			must(t, err)
			_, err = st.commit(t.Context(), Info{})
			must(t, err)
			image, err := store.Get(t.Context(), "app")
			must(t, err)
			if diff := cmp.Diff(strings.Fields(test.want), listing(t, image, "d")); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestBadEntriesAreNamed(t *testing.T) {
	for entries, words := range map[string]string{
		"a/../../b=1":     `"a/../../b": the path leaves the image`,
		"a=>../b":         "the path leaves the image",
		"a=>absent":       "no such file",
		"a->b b->a a/c=1": "too many levels of symbolic links",
		"d/a=1 d/.wh...":  "names no file",
		"a=1 a/\x1b[2J=2": `"a/\x1b[2J": file exists`,
	} {
		err := extract(t.Context(), t.TempDir(), true, walkTar(bytes.NewReader(tarOf(t, strings.Fields(entries)...))))
		wantError(t, err, words)
	}
}

// FuzzNothingOutsideChanges extracts two layers beside a directory that the
// test made, prepares the tree as conversion does, and looks at that directory.
func FuzzNothingOutsideChanges(f *testing.F) {
	for _, seed := range [][2]string{
		{"../outside/file=x", "OUT/file=x"},
		{"link->OUT", "link/file=x link/new=x"},
		{"link->../outside", "link/.wh.file link/.wh..wh..opq"},
		{"link->OUT/file", "link=x"},
		{"link->OUT", "link/ hard=>link/file hard=x"},
		{"a->. b->a/..", "b/outside/file=x b/.wh.outside"},
		{"hard=>OUT/file", "hard=>../outside/file"},
		{"etc->OUT run->OUT home->../outside", "tmp->OUT work->OUT"},
		{"etc/passwd->OUT/file etc/hosts->../../outside/file", ".wh.. .wh..."},
	} {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, lower, upper string) {
		if strings.ContainsRune(lower+upper, 0) {
			t.Skip("a tar cannot hold a NUL in a name")
		}
		dir := t.TempDir()
		tree, outside := filepath.Join(dir, "tree"), filepath.Join(dir, "outside")
		must(t, os.Mkdir(tree, 0o755))
		must(t, os.Mkdir(outside, 0o700))
		must(t, os.WriteFile(filepath.Join(outside, "file"), []byte("private:x:1:"), 0o600))
		before := survey(t, dir, tree)

		for _, layer := range []string{lower, upper} {
			archive := tarOf(skipper{t}, strings.Fields(strings.ReplaceAll(layer, "OUT", outside))...)
			_ = extract(t.Context(), tree, true, walkTar(bytes.NewReader(archive))) // It may be refused.
		}
		_, _ = prepare(tree)

		if diff := cmp.Diff(before, survey(t, dir, tree)); diff != "" {
			t.Error(diff)
		}
	})
}

// skipper skips the inputs of which no tar can be made.
type skipper struct{ *testing.T }

func (s skipper) Fatal(args ...any) { s.Skip(args...) }

// survey describes all beneath dir but tree.
func survey(t *testing.T, dir, tree string) (lines []string) {
	t.Helper()
	must(t, filepath.Walk(dir, func(name string, info fs.FileInfo, err error) error {
		if name == tree {
			return fs.SkipDir
		}
		if err == nil {
			stat := info.Sys().(*syscall.Stat_t)
			lines = append(lines, fmt.Sprint(name, stat.Mode, stat.Size, stat.Nlink, stat.Mtim, stat.Ctim))
		}
		return err
	}))
	return lines
}
