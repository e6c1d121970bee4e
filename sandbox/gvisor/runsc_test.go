package gvisor

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/kiln/sandbox/sandboxtest"
)

// privateCopy copies gVisor to a directory that only root can enter, as a home is, and returns its runsc.
func privateCopy(t *testing.T) string {
	t.Helper()
	runsc, home := needRunsc(t), t.TempDir()
	copied := filepath.Join(home, "gvisor", "runsc")
	if err := errors.Join(os.Chmod(home, 0o700), os.CopyFS(filepath.Dir(copied), os.DirFS(filepath.Dir(runsc)))); err != nil {
		t.Fatal(err)
	}
	return copied
}

func TestGVisorRunsFromAPrivateDirectory(t *testing.T) {
	runsc, spec, agent := privateCopy(t), smallSpec(t), sandboxtest.Agent(t)
	t.Setenv("KILN_AGENT", agent)
	// Relative paths must hold, though gVisor works in another directory.
	t.Chdir(t.TempDir())
	b := newBackend(t, Config{Runsc: runsc, StateDir: "state"})
	if _, in := restore(t, b, spec); (in.launcher != nil) != (b.launchers != nil) {
		t.Error("the launcher did not start the sandbox")
	}
	spec.Disk, spec.DiskBytes = true, 64<<20
	restore(t, b, spec)
}

func TestAGVisorThatOnlyItsOwnerMayRunIsRefused(t *testing.T) {
	runsc := privateCopy(t)
	if err := os.Chmod(filepath.Join(helperDir(runsc), "gvisor_sentry"), 0o700); err != nil {
		t.Fatal(err)
	}
	if _, err := FindRunsc(runsc); err == nil || !strings.Contains(err.Error(), "chmod -R a+rX "+helperDir(runsc)) {
		t.Errorf("got %v", err)
	}
}
