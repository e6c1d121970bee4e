package image

import (
	"os"
	"path/filepath"
	"testing"
)

func TestAKeptImageOutlastsItsNameAndItsProcess(t *testing.T) {
	dir, record := t.TempDir(), filepath.Join(t.TempDir(), "image.json")
	admin, worker, restarted := openStore(t, dir), openStore(t, dir), openStore(t, dir)
	_, err := admin.Add(t.Context(), "app", Source{Ref: writeTemp(t, tarOf(t, "version=1"))})
	must(t, err)
	image, err := worker.Get(t.Context(), "app")
	must(t, err)
	must(t, worker.Keep(t.Context(), image, record))
	must(t, worker.Close())
	must(t, admin.Remove(t.Context(), "app"))

	kept, err := restarted.Kept(record)
	must(t, err)
	if kept.String() != image.String() || filesOf(t, kept)["version"].text != "1" {
		t.Errorf("kept %s, want %s", kept, image)
	}
	must(t, restarted.Close())
	must(t, os.Remove(record))
	must(t, admin.Prune(t.Context()))
	if roots, links := admin.entries(rootsDir), admin.entries(keptDir); len(roots)+len(links) != 0 {
		t.Errorf("%v and %v outlived their record", roots, links)
	}
}
