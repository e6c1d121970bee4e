package container

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/sandboxtest"
	"example.com/kiln/sandbox/wire"
)

// pausedPython is `python3 main.py` with kiln's real start-up hook.
func pausedPython(t *testing.T) *sandbox.Warm {
	t.Helper()
	warm := &sandbox.Warm{Argv: []string{"python3", "main.py"}, Env: []string{"PATH=/usr/bin", "PYTHONPATH=" + wire.SupportDir + "/python"}, Dir: wire.WorkDir}
	for _, name := range []string{"python/sitecustomize.py", "python/kiln_shelf.py"} {
		data, err := os.ReadFile("../../jobs/languages/" + name)
		must(t, err)
		warm.Support = append(warm.Support, sandbox.File{Path: name, Mode: 0o644, Data: data})
	}
	return warm
}

// forking is a backend that forks every container that it can.
type forking struct {
	*Backend
	warm *sandbox.Warm
}

func (f forking) Start(ctx context.Context, spec sandbox.Spec) (sandbox.Instance, error) {
	// A held sandbox has no paused interpreter, and neither has one with root or a disk.
	if spec.Warm = f.warm; !canFork(spec) || spec.LongLived || spec.Root || spec.Disk || spec.Checkpoint != "" {
		spec.Warm = nil
		return f.Backend.Start(ctx, spec)
	}
	for range 20 * sandbox.TemplateAfter {
		if forked := f.fork(ctx, spec); forked != nil {
			return forked, nil
		}
	}
	return nil, errors.New("no zygote was made")
}

func startForked(t *testing.T, b *Backend, spec sandbox.Spec) (*sandbox.Sandbox, *instance) {
	t.Helper()
	return start(t, forking{b, pausedPython(t)}, spec)
}

// runMain runs code as main.py, in the paused interpreter if there is one.
func runMain(t *testing.T, box *sandbox.Sandbox, code string) (sandbox.Result, error) {
	t.Helper()
	must(t, box.Put(t.Context(), wire.WorkDir, []sandbox.File{{Path: "main.py", Mode: 0o644, Data: []byte(code)}}))
	limit := sandboxtest.Scaled(time.Minute)
	command := sandbox.Command{Argv: []string{"python3", "main.py"}, Env: []string{"PATH=/usr/bin"}, Dir: wire.WorkDir, Wall: limit, CPU: limit, OutputBytes: 1 << 20}
	if box.Warm() {
		command.Start = wire.StartResume
	}
	return box.Run(t.Context(), command)
}

func printed(t *testing.T, box *sandbox.Sandbox, code string) []string {
	t.Helper()
	result, err := runMain(t, box, code)
	if err != nil || !result.Succeeded() {
		t.Fatalf("%v, limit %q: %s", err, result.Limit, result.Stderr)
	}
	return strings.Split(strings.TrimSpace(string(result.Stdout)), "\n")
}

func TestConformanceOfForkedContainers(t *testing.T) {
	b := newBackend(t)
	sandboxtest.Run(t, sandboxtest.Subject{Backend: forking{b, pausedPython(t)}, Traces: b.traces})
}

func TestAForkedInterpreterIsConfinedAsOneThatCrunStarted(t *testing.T) {
	// With these empty arguments, a call that got through would fail with another error, or succeed.
	calls := fmt.Sprintf("[%d, 0], [%d, 0], [%d, 0], [%d, 0], [%d, 0], [%d, 0], [%d, 0], [%d, %d], [%d, %d]",
		unix.SYS_UNSHARE, unix.SYS_MOUNT, unix.SYS_UMOUNT2, unix.SYS_SETHOSTNAME, unix.SYS_SETNS, unix.SYS_KEYCTL, unix.SYS_CLONE3,
		unix.SYS_CLONE, unix.CLONE_NEWUSER|unix.CLONE_FS, unix.SYS_CLONE, unix.CLONE_NEWNS|unix.CLONE_FS)
	code := `
import ctypes, os, re, socket
print(sorted(os.listdir("/proc/self/fd")), os.getppid(), os.getsid(0) == os.getpid(), os.getcwd(), socket.gethostname(), socket.if_nameindex())
for process in "self", "1":
    print(*re.findall(r"(?m)^(?:Cap...|NoNewPrivs|Seccomp|[UG]id|Groups|Umask):.*", open(f"/proc/{process}/status").read()), sep="\n")
print(re.findall(r"Sig(?:Ign|Blk).*", open("/proc/self/status").read()), open("/proc/self/oom_score_adj").read())
print(*(line for line in open("/proc/self/limits") if "processes" not in line))
print({line.split(":")[2] for line in open("/proc/self/cgroup")}, open("/proc/sys/net/ipv4/ip_unprivileged_port_start").read())
for path, options in sorted({line.split()[4]: line.split()[5] for line in open("/proc/self/mountinfo")}.items()):
    if path.startswith("/proc/"):  # What covers it is a null device, or read-only.
        options = not os.path.isdir(path) or options[:2]
    if path != "/run/kiln/python":
        status, space = os.stat(path), os.statvfs(path)
        print(path, options, oct(status.st_mode), status.st_uid, space.f_blocks, os.access(path, os.W_OK))
for call in ` + calls + `:
    ctypes.CDLL(None, use_errno=True).syscall(*map(ctypes.c_long, call + [0] * 4))
    print(call, ctypes.get_errno())`
	b, spec := newBackend(t), smallSpec(t)
	cold, _ := start(t, b, spec)
	forked, _ := startForked(t, b, spec)
	if !forked.Warm() {
		t.Fatal("a forked container has no paused interpreter")
	}
	want, got := printed(t, cold, code), printed(t, forked, code)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("crun's container (-) and a forked one (+):\n%s", diff)
	}
}

func TestForkedContainersShareNoNamespaceAndNoFile(t *testing.T) {
	const code = `
import os
for kind in "user mnt pid net ipc uts cgroup".split():
    print(os.readlink("/proc/self/ns/" + kind))
for dir in "/work /tmp /home/sandbox /dev/shm /dev/pts /run/kiln /proc".split():
    print("device", os.stat(dir).st_dev)
assert not os.access("/run/kiln/python/sitecustomize.py", os.W_OK) and not os.path.exists("/run/kiln/zygote.py")`
	b, spec := newBackend(t), smallSpec(t)
	first, in := startForked(t, b, spec)
	second, _ := startForked(t, b, spec)
	seen := slices.Concat(printed(t, first, code), printed(t, second, code))
	if slices.Sort(seen); len(slices.Compact(slices.Clone(seen))) != 2*14 {
		t.Errorf("two containers have %q", seen)
	}
	if got, err := in.cgroup.Limits(); err != nil || got != hostLimits(spec, 0) {
		t.Errorf("the limits are %+v (%v), want %+v", got, err, hostLimits(spec, 0))
	}
}

func TestAForkedInterpreterHasTheJobsLimits(t *testing.T) {
	b, spec := newBackend(t), smallSpec(t)
	// Both loops are bounded, so that they are harmless if a limit is not there.
	const forks = `
import os, time
processes = 1
try:
    while processes < 64:
        if os.fork() == 0:
            time.sleep(1000)
        processes += 1
except BlockingIOError:
    print(processes)`
	first, _ := startForked(t, b, spec)
	second, _ := startForked(t, b, spec)
	if got := printed(t, first, forks); got[0] != fmt.Sprint(spec.Pids) {
		t.Errorf("the kernel allowed %s processes, want %d", got, spec.Pids)
	}
	if got, err := runMain(t, second, "held = [b'x' * (1 << 20) for _ in range(128)]"); err != nil || got.Limit != wire.LimitMemory {
		t.Errorf("twice the memory limit gave the limit %q: %v", got.Limit, err)
	}
}

func TestTheDeathOfAZygoteIsNotTheJobsFault(t *testing.T) {
	b, spec := newBackend(t), smallSpec(t)
	box, in := startForked(t, b, spec)
	limit := sandboxtest.Scaled(time.Minute)
	result, err := box.Run(t.Context(), sandbox.Command{
		Argv: []string{"/bin/sh", "-c", "echo started; sleep 1000"}, Dir: "/", Wall: limit, CPU: limit, OutputBytes: 100,
		Follow: func(sandbox.Stream, []byte) { in.zygote.cgroup.Kill() },
	})
	if err == nil || !strings.Contains(err.Error(), "zygote died") {
		t.Errorf("the job ended with %+v, %v", result, err)
	}
	spec.Warm = pausedPython(t)
	if next, in := start(t, b, spec); in.zygote != nil || printed(t, next, "print(1)")[0] != "1" {
		t.Error("the next container did not start cold")
	}
}

func TestOnlyKilnsOwnImagesGetAZygote(t *testing.T) {
	b, spec := newBackend(t), smallSpec(t)
	spec.Warm, spec.Image.Recipe = pausedPython(t), ""
	for range sandbox.TemplateAfter + 1 {
		if _, in := start(t, b, spec); in.zygote != nil {
			t.Fatal("an image of unknown origin ran as a zygote")
		}
	}
}
