package gvisor

import (
	"bytes"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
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
	// The launcher gives no ring to pin files to, so the later descriptors have other numbers.
	lines = strings.Split(regexp.MustCompile(`--pin-ring-fd=\d+\x00|-fds?=\d+`).ReplaceAllString(read(pid, "cmdline"), ""), "\x00")
	slices.Sort(lines)
	for setting := range strings.SplitSeq(read(pid, "environ"), "\x00") {
		lines = append(lines, regexp.MustCompile(`\d{10,}`).ReplaceAllString(setting, "TIME"))
	}
	lines = append(lines, regexp.MustCompile(`(?m)^(Cap...|NoNewPrivs|Seccomp.*|[UG]id|Groups|Umask):.*`).FindAllString(read(pid, "status"), -1)...)
	for _, file := range []string{"uid_map", "gid_map", "setgroups", "limits", "oom_score_adj", "timerslack_ns", "cgroup", "mounts"} {
		lines = append(lines, file+": "+read(pid, file))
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
