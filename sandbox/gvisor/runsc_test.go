package gvisor

import (
	"errors"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/fstest"

	"golang.org/x/sys/unix"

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

const strayVariable = "KILN_TEST_STRAY_FIRST_THREAD"

// With strayVariable, this program looks for a helper after its first thread, which runs init, has gone elsewhere.
func init() {
	if os.Getenv(strayVariable) == "" {
		return
	}
	runtime.LockOSThread()
	result := make(chan error)
	if err := errors.Join(unix.Unshare(unix.CLONE_FS), unix.Chdir("/")); err != nil {
		log.Fatal(err)
	}
	go func() { result <- unix.Access(os.Getenv("GVISOR_SIDECAR_BINARIES_DIR")+"/helper", unix.F_OK) }()
	if err := <-result; err != nil {
		log.Fatal(err)
	}
	os.Exit(0)
}

func TestHelpersAreFoundAfterTheFirstThreadHasLeftTheirDirectory(t *testing.T) {
	runsc := filepath.Join(t.TempDir(), "runsc")
	self, err := os.Executable()
	if err := errors.Join(err, os.CopyFS(helperDir(runsc), fstest.MapFS{"helper": {}})); err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), self)
	cmd.Env = []string{strayVariable + "=1"}
	workInHelperDir(cmd, runsc)
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, output)
	}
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
