package firecracker

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/image"
	"example.com/kiln/sandbox/wire"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const patience = 5 * time.Minute

func missing(t *testing.T, what string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatal(what)
	}
	t.Skip(what)
}

func testAgent(t *testing.T) string {
	t.Helper()
	if path := os.Getenv("KILN_AGENT"); path != "" {
		return path
	}
	path := filepath.Join(t.TempDir(), "kiln-agent")
	build := exec.Command("go", "build", "-o", path, "example.com/kiln/cmd/kiln-agent")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return path
}

func testKernel(t *testing.T) string {
	t.Helper()
	path := cmp.Or(os.Getenv("KILN_GUEST_KERNEL"), DefaultKernel)
	if _, err := os.Stat(path); err != nil {
		missing(t, "there is no guest kernel: run `make kernel`")
	}
	return path
}

func testSpec(t *testing.T) sandbox.Spec {
	t.Helper()
	store, err := image.Open("", nil)
	must(t, err)
	t.Cleanup(func() { must(t, store.Close()) })
	if !store.Has("base") {
		missing(t, "there is no base image: run `make setup`")
	}
	base, err := store.Get(t.Context(), "base")
	must(t, err)
	return sandbox.Spec{Image: base, MemoryBytes: 64 * mib, CPUs: 1, Pids: 24, DiskBytes: 8 * mib}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func script(text string) sandbox.Command {
	return sandbox.Command{
		Argv: []string{"/bin/sh", "-c", text}, Env: []string{"PATH=/usr/bin:/bin"}, Dir: wire.WorkDir,
		Wall: patience, CPU: patience, OutputBytes: 4 * mib,
	}
}

// shell returns what a script printed, on one line. The script must succeed.
func shell(t *testing.T, box *sandbox.Sandbox, text string) string {
	t.Helper()
	result, err := box.Run(t.Context(), script(text))
	must(t, err)
	if !result.Succeeded() {
		t.Fatalf("%s: code %d, signal %d, limit %q, crashed %t: %s%s", text,
			result.Code, result.Signal, result.Limit, result.Crashed, result.StartError, result.Stderr)
	}
	return strings.Join(strings.Fields(string(result.Stdout)), " ")
}
