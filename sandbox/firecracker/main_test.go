package firecracker

import (
	"cmp"
	"os"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/sandboxtest"
	"example.com/kiln/sandbox/wire"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const testTimeout = 5 * time.Minute

func testKernel(t *testing.T) string {
	t.Helper()
	path := cmp.Or(os.Getenv("KILN_GUEST_KERNEL"), DefaultKernel)
	if _, err := os.Stat(path); err != nil {
		t.Skip("there is no guest kernel: `make test-guest` builds it and runs this")
	}
	return path
}

func testSpec(t *testing.T) sandbox.Spec {
	t.Helper()
	return sandbox.Spec{Image: sandboxtest.Image(t, "base"), MemoryBytes: 64 * mib, CPUs: 1, Pids: 24, DiskBytes: 8 * mib}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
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
		Wall: testTimeout, CPU: testTimeout, OutputBytes: 4 * mib,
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
