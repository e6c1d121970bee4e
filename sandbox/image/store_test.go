package image

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"golang.org/x/sync/errgroup"
)

func TestAWorkerKeepsTheImageThatItHas(t *testing.T) {
	dir := t.TempDir()
	admin, worker := openStore(t, dir), openStore(t, dir)
	put := func(text string) {
		_, err := admin.Add(t.Context(), "app", Source{Ref: writeTemp(t, tarOf(t, "version="+text))})
		must(t, err)
	}
	put("1")
	first, err := worker.Get(t.Context(), "app")
	must(t, err)
	put("1")
	put("2")
	second, err := worker.Get(t.Context(), "app")
	must(t, err)
	put("3")
	must(t, admin.Remove(t.Context(), "app"))

	if _, err := worker.Get(t.Context(), "app"); !errors.Is(err, ErrNotFound) {
		t.Errorf("a removed image gave %v", err)
	}
	if got := filesOf(t, first)["version"].text + filesOf(t, second)["version"].text; got != "12" {
		t.Errorf("the worker's versions are %q", got)
	}
	if roots := admin.entries(rootsDir); len(roots) != 2 {
		t.Errorf("the roots are %v, want the two in use", roots)
	}
	must(t, worker.Close())
	must(t, admin.Prune(t.Context()))
	if roots := admin.entries(rootsDir); len(roots) != 0 {
		t.Errorf("%v outlived their last use", roots)
	}
}

func TestANameNeverLapsesWhileItIsReplaced(t *testing.T) {
	dir := t.TempDir()
	_, err := openStore(t, dir).Add(t.Context(), "app", Source{Ref: writeTemp(t, tarOf(t, "a=first"))})
	must(t, err)
	var writers errgroup.Group
	for i := range 8 {
		admin, source := openStore(t, dir), Source{Ref: writeTemp(t, tarOf(t, fmt.Sprint("a=", i)))}
		writers.Go(func() error {
			_, err := admin.Add(t.Context(), "app", source)
			return err
		})
	}
	written := make(chan error, 1)
	go func() { written <- writers.Wait() }()
	for worker := openStore(t, dir); len(written) == 0; {
		image, err := worker.Get(t.Context(), "app")
		must(t, err)
		if filesOf(t, image)["a"].text == "" {
			t.Error("the image is not whole")
		}
		must(t, worker.Close())
	}
	must(t, <-written)
}

func TestTwoNamesShareARoot(t *testing.T) {
	store, source := openStore(t, t.TempDir()), Source{Ref: writeTemp(t, tarOf(t, "a=1"))}
	for _, name := range []string{"one", "two"} {
		_, err := store.Add(t.Context(), name, source)
		must(t, err)
	}
	if roots := store.entries(rootsDir); len(roots) != 1 {
		t.Errorf("the roots are %v", roots)
	}
	must(t, store.Remove(t.Context(), "one"))
	names, err := store.Names()
	must(t, err)
	if !store.Has("two") || store.Has("base") || !slices.Contains(names, "base") || !slices.Contains(names, "two") || slices.Contains(names, "one") {
		t.Errorf("the names are %q", names)
	}
	if err := store.Remove(t.Context(), "one"); !errors.Is(err, ErrNotFound) {
		t.Errorf("removing it again gave %v", err)
	}

	source.Env = []string{"A=1"}
	add(t, store, source)
	if len(store.entries(rootsDir)) != 2 {
		t.Error("another environment gave the same digest")
	}
}

func TestPruneSparesABuildInProgress(t *testing.T) {
	store := openStore(t, t.TempDir())
	live, err := store.begin(t.Context(), "live")
	must(t, err)
	defer live.end()
	must(t, os.MkdirAll(filepath.Join(store.Dir(), stageDir, "crashed/tree"), 0o700))
	must(t, store.Prune(t.Context()))
	if stages := store.entries(stageDir); len(stages) != 1 || stages[0].Name() != "live" {
		t.Errorf("the stages are %v", stages)
	}
}
