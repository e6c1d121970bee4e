package gvisor

import (
	"bytes"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/sandboxtest"
)

// restore starts sandboxes until one comes from a boot snapshot.
func restore(t *testing.T, b *Backend, spec sandbox.Spec) (*sandbox.Sandbox, *instance) {
	t.Helper()
	for range sandbox.TemplateAfter {
		started, err := b.Start(t.Context(), spec)
		if err != nil {
			t.Fatal(err)
		}
		box, err := sandbox.Attach(t.Context(), started, spec)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = box.Destroy() })
		if in := started.(*instance); in.snapshot != nil {
			return box, in
		}
	}
	t.Fatal("no sandbox was restored")
	return nil, nil
}

func newBackendWithLauncher(t *testing.T) *Backend {
	t.Helper()
	var log bytes.Buffer
	b := newBackend(t, Config{Log: slog.New(slog.NewTextHandler(&log, nil))})
	if b.launchers == nil {
		sandboxtest.Missing(t, "this gVisor is not kiln's build, and has no launcher")
	}
	t.Cleanup(func() {
		if log.Len() > 0 {
			t.Errorf("the backend fell back or complained:\n%s", &log)
		}
	})
	return b
}

// waitFor polls often enough to catch a sandbox in the middle of its start.
func waitFor(t *testing.T, what string, found func() bool) {
	t.Helper()
	for deadline := time.Now().Add(sandboxtest.Scaled(time.Minute)); !found(); runtime.Gosched() {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain for %s", what)
		}
	}
}

// confinement describes the sentry as the host sees it, without what names its sandbox.
func confinement(t *testing.T, in *instance) (lines []string) {
	t.Helper()
	processes, err := in.cgroup.Processes()
	read := func(pid int, file string) string {
		text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
		return strings.ReplaceAll(string(text), in.id, "ID")
	}
	i := slices.IndexFunc(processes, func(pid int) bool { return strings.HasPrefix(read(pid, "cmdline"), "runsc-sandbox") })
	if i < 0 {
		t.Fatalf("no sentry among %v: %v", processes, err)
	}
	pid := processes[i]
	waitFor(t, "the sentry's OOM score", func() bool { return read(pid, "oom_score_adj") == "1000\n" })
	// The launcher gives no ring to pin files to, so the later descriptors have other numbers.
	lines = strings.Split(regexp.MustCompile(`--pin-ring-fd=\d+\x00|-fds?=\d+`).ReplaceAllString(read(pid, "cmdline"), ""), "\x00")
	slices.Sort(lines)
	for setting := range strings.SplitSeq(read(pid, "environ"), "\x00") {
		lines = append(lines, regexp.MustCompile(`\d{10,}`).ReplaceAllString(setting, "TIME"))
	}
	lines = append(lines, regexp.MustCompile(`(?m)^(Cap...|NoNewPrivs|Seccomp.*|[UG]id|Groups|Umask):.*`).FindAllString(read(pid, "status"), -1)...)
	for _, file := range []string{"uid_map", "gid_map", "setgroups", "limits", "timerslack_ns", "cgroup", "mounts"} {
		lines = append(lines, file+": "+read(pid, file))
	}
	// At the memory limit, a process with as high a score could die in the sentry's place.
	for _, other := range processes {
		if score := read(other, "oom_score_adj"); other != pid && score == "1000\n" && score != read(os.Getpid(), "oom_score_adj") {
			t.Errorf("process %d has the sentry's OOM score", other)
		}
	}
	namespaces, _ := filepath.Glob(fmt.Sprintf("/proc/%d/ns/*", pid))
	for _, link := range namespaces {
		its, _ := os.Readlink(link)
		ours, _ := os.Readlink("/proc/self/ns/" + filepath.Base(link))
		lines = append(lines, fmt.Sprint(filepath.Base(link), " is the host's: ", its == ours))
	}
	return lines
}

func TestTheLauncherConfinesASentryAsRunscDoes(t *testing.T) {
	b, spec := newBackendWithLauncher(t), smallSpec(t)
	_, launched := restore(t, b, spec)
	launchers := b.launchers
	b.launchers = nil
	_, plain := restore(t, b, spec)
	b.launchers = launchers
	if launched.launcher == nil || plain.runsc == nil {
		t.Fatal("the two sandboxes were started the same way")
	}
	if diff := cmp.Diff(confinement(t, plain), confinement(t, launched)); diff != "" {
		t.Errorf("runsc's sentry (-) and the launcher's (+):\n%s", diff)
	}
}

// A sentry forks the parent of all the job's processes as it boots. One that is moved into its cgroup may have done so
// already, and the job then has no limits. The kernel lets a process move into a full cgroup, but not start in one.
func TestASentryStartsInItsCgroup(t *testing.T) {
	b, spec := newBackendWithLauncher(t), smallSpec(t)
	restore(t, b, spec)
	if err := os.WriteFile(filepath.Join(b.cgroup.Dirs["pids"], "pids.max"), []byte("0"), 0); err != nil {
		t.Fatal(err)
	}
	in, err := b.launch(spec, b.snapshots.Acquire(t.Context(), spec))
	if err != nil {
		t.Fatal(err)
	}
	_, err = sandbox.Attach(t.Context(), in, spec)
	if err == nil || !regexp.MustCompile(`starting sandbox: fork/exec .*: resource temporarily unavailable`).MatchString(err.Error()) {
		t.Errorf("a sentry started outside its full cgroup: %v", err)
	}
}

func TestEndingASandboxAsItStartsSparesTheLauncher(t *testing.T) {
	b, spec := newBackendWithLauncher(t), smallSpec(t)
	box, first := restore(t, b, spec)
	for range 20 * len(b.launchers.all) {
		in, err := b.launch(spec, b.snapshots.Acquire(t.Context(), spec))
		if err != nil {
			t.Fatal(err)
		}
		// On cgroup v1, the first to be in the group is the launcher's thread.
		waitFor(t, "a thread in the cgroup", func() bool {
			threads, _ := in.cgroup.Threads()
			return len(threads) > 0
		})
		if err := in.Destroy(); err != nil {
			t.Fatal(err)
		}
	}
	if err := box.Mark(t.Context()); err != nil || first.launcher.socket.HungUp() {
		t.Errorf("the launcher died, or its other sandbox did: %v", err)
	}
}

func TestTheDeathOfALauncherIsNotTheJobsFault(t *testing.T) {
	b, spec := newBackendWithLauncher(t), smallSpec(t)
	box, in := restore(t, b, spec)
	limit := sandboxtest.Scaled(time.Minute)
	result, err := box.Run(t.Context(), sandbox.Command{
		Argv: []string{"/bin/sh", "-c", "echo started; /bin/sleep 1000"}, Dir: "/", Wall: limit, CPU: limit, OutputBytes: 100,
		Follow: func(sandbox.Stream, []byte) { in.launcher.kill() },
	})
	if err == nil || !strings.Contains(err.Error(), "launcher died") || result.Limit != "" {
		t.Errorf("the job ended with %+v, %v", result, err)
	}
	for range b.launchers.all {
		if _, next := restore(t, b, spec); next.launcher == nil || next.launcher == in.launcher {
			t.Error("the launcher was not replaced")
		}
	}
}
