package gvisor

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/cgroup"
	"example.com/kiln/sandbox/sandboxtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// needRunsc returns the host's runsc, and ends a test that cannot run it.
func needRunsc(t *testing.T) string {
	t.Helper()
	sandboxtest.NeedRoot(t)
	runsc, err := FindRunsc("")
	if err != nil {
		sandboxtest.Missing(t, "%v", err)
	}
	return runsc
}

func newBackend(t *testing.T, config Config) *Backend {
	t.Helper()
	needRunsc(t)
	config.Agent = sandboxtest.Agent(t)
	if config.StateDir == "" {
		config.StateDir = t.TempDir()
	}
	b, err := New(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := b.Close(); err != nil {
			t.Error(err)
		}
	})
	return b
}

func smallSpec(t *testing.T) sandbox.Spec {
	t.Helper()
	return sandbox.Spec{Image: sandboxtest.Image(t, "base"), MemoryBytes: 64 << 20, CPUs: 0.5, Pids: 8, DiskBytes: 1 << 20}
}

// traces lists the processes, mounts, cgroups and files of the sandboxes of the backend in dir.
func traces(t *testing.T, dir string, parent *cgroup.Group) []string {
	t.Helper()
	prefix := filepath.Base(dir) + "-"
	found, _ := filepath.Glob(filepath.Join(dir, prefix+"*"))
	for _, group := range parent.Dirs {
		children, _ := filepath.Glob(filepath.Join(group, prefix+"*"))
		found = append(found, children...)
	}
	files, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, file := range append(files, "/proc/self/mountinfo") {
		if text, _ := os.ReadFile(file); bytes.Contains(text, []byte(prefix)) {
			found = append(found, file)
		}
	}
	return found
}

func TestConformance(t *testing.T) {
	var log bytes.Buffer
	b := newBackend(t, Config{Log: slog.New(slog.NewTextHandler(&log, nil))})
	sandboxtest.Run(t, sandboxtest.Subject{Backend: b, Root: true, Traces: func(t *testing.T) []string { return traces(t, b.dir.Path, b.cgroup) }})
	if log.Len() > 0 {
		t.Errorf("the backend fell back or complained:\n%s", &log)
	}
}

func TestHostLimitsAreReadBackFromTheKernel(t *testing.T) {
	b, spec := newBackend(t, Config{}), smallSpec(t)
	started, err := b.launch(spec, nil)
	if err != nil {
		t.Fatal(err)
	}
	box, err := sandbox.Attach(t.Context(), started, spec)
	if err != nil {
		t.Fatal(err)
	}
	defer box.Destroy()

	processes, err := started.cgroup.Processes()
	if err != nil {
		t.Fatal(err)
	}
	sentries := 0
	for _, pid := range processes {
		name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
		if !bytes.HasPrefix(name, []byte("runsc-sandbox")) {
			continue
		}
		sentries++
		group, err := cgroup.OfProcess(pid)
		if err != nil {
			t.Fatal(err)
		}
		got, err := group.Limits()
		overhead := got.MemoryBytes - hostLimits(spec, 0).MemoryBytes
		if err != nil || got != hostLimits(spec, overhead) || overhead <= slackBytes || overhead >= bootBytes {
			t.Errorf("the sentry's limits are %+v (%v), want %+v and its measured overhead", got, err, hostLimits(spec, 0))
		}
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		for _, want := range []string{"Uid:\t65534", "Seccomp:\t2", "NoNewPrivs:\t1"} {
			if !bytes.Contains(status, []byte(want)) {
				t.Errorf("the sentry's status lacks %q", want)
			}
		}
	}
	if sentries == 0 {
		t.Errorf("no sentry among %v", processes)
	}
}

func TestABrokenSnapshotFallsBackToAColdStart(t *testing.T) {
	var log bytes.Buffer
	b, spec := newBackend(t, Config{Log: slog.New(slog.NewTextHandler(&log, nil))}), smallSpec(t)
	start := func() (restored bool) {
		t.Helper()
		started, err := b.Start(t.Context(), spec)
		if err != nil {
			t.Fatal(err)
		}
		box, err := sandbox.Attach(t.Context(), started, spec)
		if err != nil {
			t.Fatal(err)
		}
		defer box.Destroy()
		return started.(*instance).snapshot != nil
	}
	for i := 1; i <= sandbox.TemplateAfter; i++ {
		if restored := start(); restored != (i == sandbox.TemplateAfter) {
			t.Fatalf("start %d: restored is %t\n%s", i, restored, &log)
		}
	}

	files, _ := filepath.Glob(b.path("snapshots/*/*"))
	for _, file := range files {
		if err := os.Truncate(file, 10); err != nil {
			t.Fatal(err)
		}
	}
	if start() || !strings.Contains(log.String(), "restore failed") {
		t.Errorf("no cold start was announced:\n%s", &log)
	}
	if left, _ := filepath.Glob(b.path("snapshots/*")); len(left) > 0 {
		t.Errorf("the broken snapshot stayed: %q", left)
	}
}

const victimVariable = "KILN_TEST_VICTIM_STATE"

// TestVictim is the process that TestSweep kills.
func TestVictim(t *testing.T) {
	state := os.Getenv(victimVariable)
	if state == "" {
		t.Skip("only run by TestSweep")
	}
	b := newBackend(t, Config{StateDir: state})
	box, err := sandbox.Start(t.Context(), b, smallSpec(t))
	if err != nil {
		t.Fatal(err)
	}
	_, err = box.Run(t.Context(), sandbox.Command{
		Argv: []string{"/bin/sh", "-c", "echo; /bin/sleep 1000"}, Dir: "/", Wall: time.Hour, CPU: time.Hour, OutputBytes: 1,
		Follow: func(sandbox.Stream, []byte) { fmt.Println(b.dir.ID) },
	})
	t.Fatalf("not killed: %v", err)
}

func TestSweep(t *testing.T) {
	state := t.TempDir()
	b := newBackend(t, Config{StateDir: state})
	own, err := sandbox.Start(t.Context(), b, smallSpec(t))
	if err != nil {
		t.Fatal(err)
	}
	defer own.Destroy()

	victim := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestVictim$")
	victim.Env = append(os.Environ(), victimVariable+"="+state, "KILN_AGENT="+b.config.Agent, "TMPDIR="+t.TempDir())
	output, _ := victim.StdoutPipe()
	if err := victim.Start(); err != nil {
		t.Fatal(err)
	}
	id, _ := bufio.NewReader(output).ReadString('\n')
	dir := filepath.Join(state, strings.TrimSpace(id))
	parent := &cgroup.Group{Dirs: map[string]string{}}
	for controller, path := range b.cgroup.Dirs {
		parent.Dirs[controller] = filepath.Join(filepath.Dir(path), "kiln-"+filepath.Base(dir))
	}
	if err := b.Sweep(t.Context()); err != nil || len(traces(t, dir, parent)) == 0 {
		t.Fatalf("a sweep took a live process's sandbox (%q): %v", id, err)
	}

	_ = victim.Process.Kill()
	_ = victim.Wait()
	// Its sandbox dies with it, before any sweep.
	for deadline := time.Now().Add(time.Minute); strings.Contains(strings.Join(traces(t, dir, parent), " "), "cmdline"); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("the sandbox outlived its worker: %q", traces(t, dir, parent))
		}
	}
	if err := b.Sweep(t.Context()); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{dir, parent.Dirs["memory"], parent.Dirs["pids"]} {
		if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s is left: %v", path, err)
		}
	}
	if err := own.Mark(t.Context()); err != nil {
		t.Errorf("the sweep harmed the sweeper's own sandbox: %v", err)
	}
}
