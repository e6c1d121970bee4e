package firecracker

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/cgroup"
	"example.com/kiln/sandbox/sandboxtest"
)

func testConfig(t *testing.T) Config {
	t.Helper()
	if _, err := exec.LookPath("firecracker"); err != nil {
		t.Skip("firecracker is not in PATH, so no microVM, jail or snapshot is tested: `make test-vm` tests them")
	}
	must(t, os.MkdirAll(DefaultStateDir, 0o711))
	dir, err := os.MkdirTemp(DefaultStateDir, "test-") // /tmp may not allow devices.
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	return Config{
		Kernel: testKernel(t), Agent: sandboxtest.Agent(t), StateDir: dir, StartTimeout: testTimeout,
		Log: slog.New(slog.NewTextHandler(t.Output(), nil)),
	}
}

func open(t *testing.T, config Config) *Backend {
	t.Helper()
	backend, err := New(config)
	must(t, err)
	t.Cleanup(func() { must(t, backend.Close()) })
	return backend
}

func start(t *testing.T, backend *Backend, spec sandbox.Spec) (*sandbox.Sandbox, *machine) {
	t.Helper()
	instance, err := backend.Start(t.Context(), spec)
	must(t, err)
	box, err := sandbox.Attach(t.Context(), instance, spec)
	must(t, err)
	t.Cleanup(func() { must(t, box.Destroy()) })
	return box, instance.(*machine)
}

// restored asks the kernel whether the machine's memory is a snapshot's.
func restored(m *machine) bool {
	maps, _ := os.ReadFile(fmt.Sprintf("/proc/%d/maps", m.process.Pid))
	return bytes.Contains(maps, []byte(memoryFile))
}

// snapshotDir asks for spec's snapshot until it is made.
func snapshotDir(ctx context.Context, backend *Backend, spec sandbox.Spec) (string, error) {
	template, err := backend.templateFor(spec)
	if err != nil {
		return "", err
	}
	for range sandbox.TemplateAfter {
		if snapshot := backend.snapshots.Acquire(ctx, template); snapshot != nil {
			snapshot.Release()
			return snapshot.Source.Dir, nil
		}
	}
	return "", errors.New("no snapshot was made")
}

func awaitSnapshot(t *testing.T, backend *Backend, spec sandbox.Spec) string {
	t.Helper()
	dir, err := snapshotDir(t.Context(), backend, spec)
	must(t, err)
	return dir
}

// traces lists the jails, cgroups and processes of the backend's VMs.
func traces(backend *Backend) []string {
	found, _ := filepath.Glob(filepath.Join(backend.private, "vm-*"))
	for _, dir := range backend.groups.Dirs {
		groups, _ := filepath.Glob(filepath.Join(dir, "vm-*"))
		found = append(found, groups...)
	}
	processes, _ := filepath.Glob("/proc/[0-9]*/cgroup")
	for _, path := range processes {
		if groups, _ := os.ReadFile(path); bytes.Contains(groups, []byte(backend.dir.ID)) {
			found = append(found, path)
		}
	}
	return found
}

// oneWay is a backend whose VMs must all be clones, or all boot cold. One with a disk always boots cold.
type oneWay struct{ *Backend }

func (b oneWay) Start(ctx context.Context, spec sandbox.Spec) (sandbox.Instance, error) {
	cold := b.config.NoSnapshots || spec.Disk || len(spec.Layers) > 0
	if !cold {
		if _, err := snapshotDir(ctx, b.Backend, spec); err != nil {
			return nil, err
		}
	}
	instance, err := b.Backend.Start(ctx, spec)
	if err == nil && restored(instance.(*machine)) == cold {
		return nil, errors.Join(errors.New("the VM started the other way"), instance.Destroy())
	}
	return instance, err
}

func TestConformance(t *testing.T) {
	for _, way := range []string{"cold", "snapshot"} {
		t.Run(way, func(t *testing.T) {
			config := testConfig(t)
			config.NoSnapshots = way == "cold"
			backend := open(t, config)
			sandboxtest.Run(t, sandboxtest.Subject{Backend: oneWay{backend}, Root: true, Traces: func(*testing.T) []string { return traces(backend) }})
		})
	}
}

func TestColdGuest(t *testing.T) {
	config := testConfig(t)
	config.Console = true
	box, _ := start(t, open(t, config), guestSpec(t))
	checkGuest(t, box)
}

func TestClones(t *testing.T) {
	backend, spec := open(t, testConfig(t)), guestSpec(t)
	dir := awaitSnapshot(t, backend, spec)
	var memory unix.Stat_t
	must(t, unix.Stat(filepath.Join(dir, memoryFile), &memory))
	if memory.Uid != 0 || memory.Mode&0o222 != 0 || memory.Blocks*512 >= memory.Size {
		t.Errorf("the memory file is not root's, read-only and sparse: %+v", memory)
	}

	first, firstMachine := start(t, backend, spec)
	const random = "head -c 16 /dev/urandom | od -x; cat /proc/sys/kernel/random/boot_id; grep stack /proc/self/maps"
	firstRandom := shell(t, first, "touch /tmp/trace /usr/share/trace; "+random)
	second, secondMachine := start(t, backend, spec)
	secondRandom := shell(t, second, "test ! -e /tmp/trace && test ! -e /usr/share/trace || exit 1; "+random)
	if !restored(firstMachine) || !restored(secondMachine) {
		t.Fatal("a VM booted although there was a snapshot")
	}
	for _, pattern := range []string{`( [0-9a-f]{4}){8}`, `[0-9a-f-]{36}`, `\S+ rw-p`} {
		find := regexp.MustCompile(pattern).FindString
		if find(firstRandom) == find(secondRandom) {
			t.Errorf("clones share %s: %q and %q", pattern, firstRandom, secondRandom)
		}
	}
	if firstMachine.uid == secondMachine.uid {
		t.Errorf("two VMs run as %d", firstMachine.uid)
	}
	checkGuest(t, second)
}

func TestJail(t *testing.T) {
	backend, spec := open(t, testConfig(t)), testSpec(t)
	spec.CPUs = 1.5
	box, m := start(t, backend, spec)
	if got := shell(t, box, "grep -c ^processor /proc/cpuinfo"); got != "2" {
		t.Errorf("the guest has %s CPUs", got)
	}
	proc := fmt.Sprintf("/proc/%d/", m.process.Pid)

	threads, err := filepath.Glob(proc + "task/*/status")
	must(t, err)
	for _, thread := range threads {
		status, err := os.ReadFile(thread)
		must(t, err)
		if bytes.HasPrefix(status, []byte("Name:\tkvm-")) {
			continue // The kernel's own worker.
		}
		uid := strings.Repeat("\t"+strconv.Itoa(m.uid), 4)
		for _, want := range []string{"Uid:" + uid, "Gid:" + uid, "CapPrm:\t0000000000000000", "Seccomp:\t2"} {
			if !bytes.Contains(status, []byte(want+"\n")) {
				t.Errorf("%s lacks %q:\n%s", thread, want, status)
			}
		}
	}
	if len(threads) < 4 || m.uid < DefaultFirstUID {
		t.Errorf("got %d threads of user %d", len(threads), m.uid)
	}
	for _, namespace := range []string{"ns/mnt", "ns/net", "ns/ipc"} {
		theirs, err := os.Readlink(proc + namespace)
		must(t, err)
		if ours, _ := os.Readlink("/proc/self/" + namespace); ours == theirs {
			t.Errorf("the VM shares %s with the worker", ours)
		}
	}
	if !exists(proc+"root/"+driveFile) || exists(proc+"root/etc") {
		t.Error("the VM's root is not its jail")
	}

	group, err := cgroup.OfProcess(m.process.Pid)
	must(t, err)
	limits, err := group.Limits()
	must(t, err)
	size := sizeFor(spec)
	if want := (cgroup.Limits{MemoryBytes: size.hostMemoryBytes(), CPUs: 1.5, Pids: size.hostThreads()}); limits != want {
		t.Errorf("got limits %+v, want %+v", limits, want)
	}

	must(t, box.Destroy())
	for _, path := range []string{proc, m.root, group.Dirs["memory"]} {
		if exists(path) {
			t.Errorf("%s is left", path)
		}
	}
}

func TestFailedRestoreBootsColdAndSaysSo(t *testing.T) {
	var log bytes.Buffer
	config, spec := testConfig(t), testSpec(t)
	config.Log = slog.New(slog.NewTextHandler(io.MultiWriter(&log, t.Output()), nil))
	backend := open(t, config)
	dir := awaitSnapshot(t, backend, spec)
	must(t, os.Truncate(filepath.Join(dir, stateFile), 100))

	box, m := start(t, backend, spec)
	if shell(t, box, "echo up") != "up" || restored(m) || exists(dir) || !strings.Contains(log.String(), "restore failed") {
		t.Errorf("restored: %t, snapshot kept: %t, log: %s", restored(m), exists(dir), &log)
	}
}

func TestNewKernelMakesSnapshotsStale(t *testing.T) {
	config, spec := testConfig(t), testSpec(t)
	kernel, err := os.ReadFile(config.Kernel)
	must(t, err)
	config.Kernel = filepath.Join(t.TempDir(), "vmlinux")
	must(t, os.WriteFile(config.Kernel, kernel, 0o600))
	backend := open(t, config)
	awaitSnapshot(t, backend, spec)

	must(t, os.WriteFile(config.Kernel, bytes.ReplaceAll(kernel, []byte("kiln@kiln"), []byte("next@kiln")), 0o600))
	for count := 1; count <= sandbox.TemplateAfter; count++ {
		box, m := start(t, backend, spec)
		if version := shell(t, box, "cat /proc/version"); !strings.Contains(version, "next@kiln") || restored(m) != (count == sandbox.TemplateAfter) {
			t.Errorf("start %d: got %q, restored: %t", count, version, restored(m))
		}
	}
}

func TestFailedBootSaysWhyAndLeavesNothing(t *testing.T) {
	config, spec := testConfig(t), testSpec(t)
	config.Kernel = filepath.Join(t.TempDir(), "vmlinux")
	must(t, os.WriteFile(config.Kernel, make([]byte, mib), 0o644))
	backend := open(t, config)
	if _, err := backend.Start(t.Context(), spec); err == nil || !strings.Contains(err.Error(), "kernel") {
		t.Errorf("got %v, want a complaint about the kernel", err)
	}
	if left := traces(backend); len(left) > 0 {
		t.Errorf("%s are left", left)
	}
}

const doomedVariable = "KILN_TEST_DOOMED_STATE_DIR"

func TestVMsDieWithTheWorkerAndAreSwept(t *testing.T) {
	if dir := os.Getenv(doomedVariable); dir != "" {
		config := Config{Kernel: testKernel(t), Agent: sandboxtest.Agent(t), StateDir: dir, StartTimeout: testTimeout}
		_, m := start(t, open(t, config), testSpec(t))
		fmt.Println(m.process.Pid, m.root, m.group.Dirs["memory"])
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	config := testConfig(t)
	backend := open(t, config)
	survivor, _ := start(t, backend, testSpec(t))

	worker := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	worker.Env = append(os.Environ(), doomedVariable+"="+config.StateDir, "KILN_AGENT="+config.Agent)
	stdin, stdinErr := worker.StdinPipe()
	stdout, stdoutErr := worker.StdoutPipe()
	must(t, errors.Join(stdinErr, stdoutErr, worker.Start()))
	defer stdin.Close()
	var pid int
	var jail, group string
	_, err := fmt.Fscanln(bufio.NewReader(stdout), &pid, &jail, &group)
	must(t, err)
	vm, err := unix.PidfdOpen(pid, 0)
	must(t, err)
	defer unix.Close(vm)

	must(t, worker.Process.Kill())
	_ = worker.Wait()
	ended := 0
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		ended, err = unix.Poll([]unix.PollFd{{Fd: int32(vm), Events: unix.POLLIN}}, int(testTimeout.Milliseconds()))
	}
	if ended != 1 {
		t.Errorf("the VM outlived its worker: %v", err)
	}
	if !exists(jail) || !exists(group) {
		t.Fatal("there is nothing to sweep")
	}
	must(t, backend.Sweep(t.Context()))
	if exists(jail) || exists(group) || shell(t, survivor, "echo alive") != "alive" {
		t.Error("the sweep left the dead worker's VM, or harmed the live one's")
	}
}
