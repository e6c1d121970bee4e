package rundir

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestSweepTakesOnlyWhatWasAbandonedAndCleaned(t *testing.T) {
	root := t.TempDir()
	dirs := map[string]*Dir{}
	for _, name := range []string{"live", "dead", "stuck"} {
		var err error
		if dirs[name], err = Claim(root); err != nil {
			t.Fatal(err)
		}
		defer dirs[name].Release()
	}
	// As the kernel does when their owner dies.
	dirs["dead"].lock.Close()
	dirs["stuck"].lock.Close()
	dirs["foreign"] = &Dir{Path: filepath.Join(root, "not-ours")}
	_ = os.Mkdir(dirs["foreign"].Path, 0o700)

	failure := errors.New("busy")
	err := Sweep(root, func(dir *Dir) error {
		if dir.ID == dirs["stuck"].ID {
			return failure
		}
		return nil
	})
	if !errors.Is(err, failure) {
		t.Errorf("error: %v", err)
	}
	for name, dir := range dirs {
		if _, err := os.Stat(dir.Path); (err != nil) != (name == "dead") {
			t.Errorf("%s: %v", name, err)
		}
	}
}
