package image

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestAnImageKeepsItsOwnersAndModesForRoot(t *testing.T) {
	if !keepsOwners() {
		t.Skip("giving files to other users needs root")
	}
	source := t.TempDir()
	must(t, os.Mkdir(filepath.Join(source, "mail"), 0o700))
	must(t, os.WriteFile(filepath.Join(source, "su"), nil, 0o600))
	must(t, os.WriteFile(filepath.Join(source, "mail/locked\xff"), nil, 0o600))
	must(t, os.Link(filepath.Join(source, "su"), filepath.Join(source, "twin")))
	root, err := os.OpenRoot(source)
	must(t, err)
	defer root.Close()
	files := []ownership{
		{Path: []byte("su"), Mode: fs.ModeSetuid | 0o755},
		{Path: []byte("twin"), Mode: fs.ModeSetuid | 0o755},
		{Path: []byte("mail/locked\xff"), UID: 70000, GID: 8},
		{Path: []byte("mail"), UID: 33, GID: 8, Mode: fs.ModeDir | fs.ModeSetgid | 0o575},
	}
	var want []string
	for _, file := range files {
		must(t, setOwnership(root, file))
		want = append(want, fmt.Sprint(file.UID, file.GID, file.Mode))
	}

	store, err := Open(t.TempDir(), nil)
	must(t, err)
	_, err = store.Add(t.Context(), "owned", Source{Ref: source})
	must(t, err)
	image, err := store.Get(t.Context(), "owned")
	must(t, err)
	tree := t.TempDir()
	must(t, unpack(t.Context(), image.RootFS, tree))
	var got []string
	for _, file := range files {
		info, err := os.Lstat(filepath.Join(tree, string(file.Path)))
		must(t, err)
		stat := info.Sys().(*syscall.Stat_t)
		got = append(got, fmt.Sprint(stat.Uid, stat.Gid, info.Mode()))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}

	_, err = store.WithOwners(t.Context(), image)
	must(t, err)
	must(t, store.Prune(t.Context()))
	if roots := store.entries(rootsDir); len(roots) != 2 {
		t.Errorf("an image in use has the roots %v, want both", roots)
	}
	must(t, store.Close())
	must(t, store.Remove(t.Context(), "owned"))
	if roots := store.entries(rootsDir); len(roots) != 0 {
		t.Errorf("a removed image left %v", roots)
	}
}
