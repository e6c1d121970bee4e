package image

import (
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestAFullDiskGetsOneSentence(t *testing.T) {
	shell := treeWithShell(t)
	disk := t.TempDir()
	must(t, unix.Mount("tmpfs", disk, "tmpfs", 0, "size=16m"))
	t.Cleanup(func() { must(t, unix.Unmount(disk, unix.MNT_DETACH)) })
	store := openStore(t, disk)
	add(t, store, Source{Ref: shell})

	adding := func(size int) func() (Info, error) {
		source := Source{Ref: writeTemp(t, tarOf(t, "big="+strings.Repeat("x", size)))}
		return func() (Info, error) { return store.Add(t.Context(), "new", source) }
	}
	building := func(script string) func() (Info, error) {
		return func() (Info, error) {
			return store.Build(t.Context(), "new", Recipe{From: "app", Run: []string{script}})
		}
	}
	want := "the disk that holds " + disk + " is too full to make image new; free some space there, or choose another place with --image-dir"
	for when, attempt := range map[string]func() (Info, error){
		"unpacking":              adding(17 << 20),
		"converting":             adding(9 << 20),
		"a tool does not say so": building(`while printf %065536d 0; do :; done >/big 2>/dev/null; exit 1`),
		"a tool has cleared up":  building(`echo "E: Write error - write (28: No space left on device)"; exit 1`),
	} {
		if _, err := attempt(); err == nil || err.Error() != want {
			t.Errorf("%s: got %v", when, err)
		}
	}
	_, err := building("echo broken; exit 1")()
	wantError(t, err, "broken")

	if err := os.WriteFile(disk+"/filler", make([]byte, 16<<20), 0o600); err == nil {
		t.Fatal("the disk is not full")
	}
	_, err = store.Add(t.Context(), "new", Source{Ref: "./absent"})
	wantError(t, err, "no such file")
}
