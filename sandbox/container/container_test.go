package container

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
	"golang.org/x/sys/unix"

	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/sandboxtest"
	"example.com/kiln/sandbox/wire"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newBackend(t *testing.T) *Backend {
	t.Helper()
	sandboxtest.NeedRoot(t)
	if _, err := exec.LookPath("crun"); err != nil {
		sandboxtest.Missing(t, "%v", err)
	}
	b, err := New(Config{Agent: sandboxtest.Agent(t), StateDir: t.TempDir()})
	must(t, err)
	t.Cleanup(func() { must(t, b.Close()) })
	return b
}

func smallSpec(t *testing.T) sandbox.Spec {
	t.Helper()
	return sandbox.Spec{Image: sandboxtest.Image(t, "base"), MemoryBytes: 64 << 20, CPUs: 0.5, Pids: 8, DiskBytes: 1 << 20}
}

func start(t *testing.T, b sandbox.Backend, spec sandbox.Spec) (*sandbox.Sandbox, *instance) {
	t.Helper()
	started, err := b.Start(t.Context(), spec)
	must(t, err)
	box, err := sandbox.Attach(t.Context(), started, spec)
	must(t, err)
	t.Cleanup(func() { must(t, box.Destroy()) })
	return box, started.(*instance)
}

func output(t *testing.T, box *sandbox.Sandbox, argv ...string) string {
	t.Helper()
	limit := sandboxtest.Scaled(time.Minute)
	result, err := box.Run(t.Context(), sandbox.Command{Argv: argv, Env: []string{"PATH=/usr/bin"}, Dir: wire.WorkDir, Wall: limit, CPU: limit, OutputBytes: 1 << 20})
	if err != nil || !result.Succeeded() {
		t.Fatalf("%q: %v, %+v: %s", argv, err, result.Code, result.Stderr)
	}
	return strings.TrimSpace(string(result.Stdout))
}

func TestConformance(t *testing.T) {
	b := newBackend(t)
	sandboxtest.Run(t, sandboxtest.Subject{Backend: b, Traces: b.traces})
}

func (b *Backend) traces(*testing.T) []string {
	prefix := b.dir.ID + "-"
	found, _ := fs.Glob(b.namespace.files.FS(), "*/"+prefix+"*")
	for _, group := range b.cgroup.Dirs {
		children, _ := filepath.Glob(filepath.Join(group, prefix+"*"))
		found = append(found, children...)
	}
	return found
}

func TestEveryNamespaceIsNewAndTheLimitsAreTheKernels(t *testing.T) {
	b, spec := newBackend(t), smallSpec(t)
	first, in := start(t, b, spec)
	second, _ := start(t, b, spec)
	for _, kind := range strings.Fields("user mnt pid net ipc uts cgroup") {
		link := "/proc/self/ns/" + kind
		host, err := os.Readlink(link)
		must(t, err)
		if one, other := output(t, first, "readlink", link), output(t, second, "readlink", link); one == host || other == host || one == other {
			t.Errorf("the host has %s, and two containers %s and %s", host, one, other)
		}
	}
	if got := strings.Fields(output(t, first, "cat", "/proc/self/uid_map")); len(got) != 3 || got[1] != fmt.Sprint(firstHostID) {
		t.Errorf("the user ids are mapped as %q", got)
	}
	if got, err := in.cgroup.Limits(); err != nil || got != hostLimits(spec, 1) {
		t.Errorf("the limits are %+v (%v), want %+v", got, err, hostLimits(spec, 1))
	}
}

func TestSeccompHoldsAndTheAgentCannotMount(t *testing.T) {
	spec := smallSpec(t)
	spec.Writable = []string{"/opt"}
	box, _ := start(t, newBackend(t), spec)
	// With these empty arguments, a call that got through would fail with another error, or succeed.
	const call = `
import ctypes, sys
ctypes.CDLL(None, use_errno=True).syscall(*map(ctypes.c_long, [int(sys.argv[1]), 0, 0, 0, 0, 0]))
print(ctypes.get_errno())`
	for _, number := range []int{unix.SYS_UNSHARE, unix.SYS_MOUNT, unix.SYS_KEYCTL, unix.SYS_IO_URING_SETUP, unix.SYS_PERF_EVENT_OPEN, unix.SYS_SOCKET} {
		if got := output(t, box, "python3", "-c", call, fmt.Sprint(number)); got != fmt.Sprint(int(unix.EPERM)) {
			t.Errorf("system call %d gave errno %s", number, got)
		}
	}
	if got := output(t, box, "grep", "CapPrm", "/proc/1/status"); got != "CapPrm:\t00000000000000e0" {
		t.Errorf("the agent has more than KILL, SETGID and SETUID: %s", got)
	}
}

func TestWritablePathsMayBeLinksAndLieInEachOther(t *testing.T) {
	spec := smallSpec(t)
	spec.Writable = []string{"/lib/apt", "/usr/lib"} // /lib is a link to usr/lib.
	box, _ := start(t, newBackend(t), spec)
	if got := output(t, box, "sh", "-ec", "rm -r /lib/apt; mkdir /lib/apt; touch /lib/apt/new; ls /usr/lib/apt"); got != "new" {
		t.Errorf("a directory that was made anew has %q", got)
	}
}

func TestAnIdleImageIsUnmountedWhileItsContainerGoesOn(t *testing.T) {
	b, spec := newBackend(t), smallSpec(t)
	mounted := func() int {
		dirs, err := fs.Glob(b.namespace.files.FS(), imagesDir+"/*/usr")
		must(t, err)
		return len(dirs)
	}
	running, _ := start(t, b, spec)
	start(t, b, spec)
	must(t, b.Sweep(t.Context()))
	if hostMounts, _ := os.ReadFile("/proc/self/mountinfo"); mounted() != 1 || bytes.Contains(hostMounts, []byte(privatePath(imagesDir))) {
		t.Fatalf("two containers have %d mounts of their image, and the host has:\n%s", mounted(), hostMounts)
	}
	must(t, b.mounts.unmountIdle(0))
	if mounted() != 0 {
		t.Error("the image is still mounted")
	}
	later, _ := start(t, b, spec)
	for _, box := range []*sandbox.Sandbox{running, later} {
		output(t, box, "python3", "-c", "import json")
	}
}

func TestAContainerEndsWhenItsWorkerIsGone(t *testing.T) {
	_, in := start(t, newBackend(t), smallSpec(t))
	in.Disconnect()
	for deadline := time.Now().Add(sandboxtest.Scaled(time.Minute)); ; time.Sleep(10 * time.Millisecond) {
		left, err := in.cgroup.Processes()
		must(t, err)
		if len(left) == 0 {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("the processes %v are left", left)
		}
	}
}

func TestTheAgentMayLieInAPrivateDirectory(t *testing.T) {
	sandboxtest.NeedRoot(t)
	program, err := os.ReadFile(sandboxtest.Agent(t))
	must(t, err)
	home := t.TempDir()
	agent := filepath.Join(home, "kiln-agent")
	// On the host, the user of a new namespace is still root, so the directory is another user's.
	must(t, errors.Join(os.WriteFile(agent, program, 0o755), os.Chmod(home, 0o700), os.Chown(home, 1000, 1000)))
	t.Setenv("KILN_AGENT", agent)
	box, _ := start(t, newBackend(t), smallSpec(t))
	if got := output(t, box, "/bin/echo", "42"); got != "42" {
		t.Errorf("the job printed %q", got)
	}
}
