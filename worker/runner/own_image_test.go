package runner_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"example.com/kiln/jobs"
	"example.com/kiln/sandbox/gvisor"
	"example.com/kiln/sandbox/image"
	"example.com/kiln/sandbox/sandboxtest"
	"example.com/kiln/worker/runner"
)

// A worker takes no job on an image that fails its probe.
func TestAnImageOfNoLanguagePassesItsProbe(t *testing.T) {
	sandboxtest.NeedRoot(t)
	backend, err := gvisor.New(gvisor.Config{Agent: sandboxtest.Agent(t)})
	if err != nil {
		sandboxtest.Missing(t, "%v", err)
	}
	defer backend.Close()
	images, err := image.Open(t.TempDir(), slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	defer images.Close()
	root := t.TempDir()
	if err := os.WriteFile(filepath.Join(root, "data"), nil, 0o644); err != nil {
		t.Fatal(err)
	}
	if _, err := images.Add(t.Context(), "bare", image.Source{Ref: root}); err != nil {
		t.Fatal(err)
	}
	languages, err := jobs.LoadLanguages("")
	if err != nil {
		t.Fatal(err)
	}

	prober := runner.New(runner.Config{Backend: backend, Images: images, Languages: languages, Slots: 1})
	defer prober.Close()
	if err := prober.Probe(t.Context(), "bare"); err != nil {
		t.Error(err)
	}
}
