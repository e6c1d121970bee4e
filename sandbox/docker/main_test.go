package docker

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"
	"golang.org/x/sys/unix"

	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/docker/dockertest"
	"example.com/kiln/sandbox/gvisor"
	"example.com/kiln/sandbox/image"
	"example.com/kiln/sandbox/sandboxtest"
	"example.com/kiln/sandbox/wire"
)

// shared is what all tests use: importing the base image once is most of their time.
var shared struct {
	daemon *dockertest.Daemon
	dir    string
	agent  string
	base   sandbox.Image
}

var setUp = sync.OnceValue(func() (err error) {
	store, err := image.Open("", nil)
	if err != nil {
		return err
	}
	defer store.Close()
	runsc, _ := gvisor.FindRunsc("") // Without it, only the tests of that runtime fail.
	if shared.daemon, err = dockertest.Start(context.Background(), runsc); err != nil {
		return err
	}
	if shared.base, err = store.Get(context.Background(), "base"); err != nil {
		return err
	}
	if shared.dir, err = os.MkdirTemp("", "kiln-docker-test-"); err != nil {
		return err
	}
	if shared.agent = os.Getenv("KILN_AGENT"); shared.agent != "" {
		return nil
	}
	shared.agent = filepath.Join(shared.dir, "kiln-agent")
	return sandboxtest.BuildAgent(context.Background(), shared.agent)
})

func TestMain(m *testing.M) {
	code := m.Run()
	var errs []error
	if shared.daemon != nil {
		errs = append(errs, shared.daemon.Stop(), os.RemoveAll(shared.dir))
	}
	if err := errors.Join(append(errs, goleak.Find())...); err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newBackend(t testing.TB, runtime string) *Backend {
	t.Helper()
	err := setUp()
	if errors.Is(err, dockertest.ErrUnavailable) {
		sandboxtest.Missing(t, "%v", err)
	}
	must(t, err)
	backend, err := New(t.Context(), Config{Host: shared.daemon.Host, Runtime: runtime, Agent: shared.agent, RunDir: filepath.Join(shared.dir, "run")})
	must(t, err)
	t.Cleanup(func() { must(t, backend.Close()) })
	if held, _ := unix.PrctlRetInt(unix.PR_CAPBSET_READ, unix.CAP_SYS_RESOURCE, 0, 0, 0); held == 0 && runtime == dockertest.Runsc {
		box, err := sandbox.Start(t.Context(), backend, testSpec())
		if err != nil && strings.Contains(err.Error(), `"CAP_SYS_RESOURCE"`) {
			t.Skip("this host withholds CAP_SYS_RESOURCE, and this Docker grants only what it holds, even inside gVisor")
		}
		must(t, err)
		must(t, box.Destroy())
	}
	return backend
}

func testSpec() sandbox.Spec {
	return sandbox.Spec{Image: shared.base, MemoryBytes: 64 << 20, CPUs: 1, Pids: 24, DiskBytes: 8 << 20}
}

func start(t testing.TB, backend *Backend, spec sandbox.Spec) *sandbox.Sandbox {
	t.Helper()
	box, err := sandbox.Start(t.Context(), backend, spec)
	must(t, err)
	t.Cleanup(func() { must(t, box.Destroy()) })
	return box
}

func run(t testing.TB, box *sandbox.Sandbox, argv ...string) sandbox.Result {
	t.Helper()
	const generous = 5 * time.Minute
	result, err := box.Run(t.Context(), sandbox.Command{
		Argv: argv, Env: []string{"PATH=/usr/bin:/bin"}, Dir: wire.WorkDir, Wall: generous, CPU: generous, OutputBytes: 1 << 20,
	})
	must(t, err)
	return result
}

// output returns what a command printed, on one line. It must succeed.
func output(t testing.TB, box *sandbox.Sandbox, argv ...string) string {
	t.Helper()
	result := run(t, box, argv...)
	if !result.Succeeded() {
		t.Fatalf("%q: code %d, signal %d, limit %q: %s%s", argv, result.Code, result.Signal, result.Limit, result.StartError, result.Stderr)
	}
	return strings.Join(strings.Fields(string(result.Stdout)), " ")
}
