package docker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
	dockerimage "github.com/docker/docker/api/types/image"
	"github.com/docker/docker/api/types/system"
	"github.com/docker/docker/client"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/docker/dockertest"
	"example.com/kiln/sandbox/image"
	"example.com/kiln/sandbox/sandboxtest"
	"example.com/kiln/sandbox/wire"
)

func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got error %v, want one that says %q", err, words)
	}
}

// attach starts a sandbox and returns the container beneath it too.
func attach(t *testing.T, backend *Backend, spec sandbox.Spec) (*sandbox.Sandbox, *instance) {
	t.Helper()
	place, err := backend.Start(t.Context(), spec)
	must(t, err)
	box, err := sandbox.Attach(t.Context(), place, spec)
	must(t, err)
	t.Cleanup(func() { must(t, box.Destroy()) })
	return box, place.(*instance)
}

func exists(t *testing.T, c *instance) bool {
	t.Helper()
	_, err := c.client.ContainerInspect(t.Context(), c.name)
	if errdefs.IsNotFound(err) {
		return false
	}
	must(t, err)
	return true
}

func TestConformance(t *testing.T) {
	for _, runtime := range []string{"runc", dockertest.Runsc} {
		t.Run(runtime, func(t *testing.T) {
			sandboxtest.Run(t, sandboxtest.Subject{
				Backend:        newBackend(t, runtime),
				MemoryKillsAll: runtime == dockertest.Runsc,
				Traces:         func(*testing.T) []string { return shared.daemon.Traces() },
			})
		})
	}
}

func TestSeccompHoldsWithAndWithoutWritablePaths(t *testing.T) {
	backend := newBackend(t, "")
	// With these empty arguments, a call that got through would fail with another error, or succeed.
	refused := map[string][]int{
		"unshare":         {unix.SYS_UNSHARE, 0},
		"setns":           {unix.SYS_SETNS, -1},
		"bpf":             {unix.SYS_BPF, -1},
		"keyctl":          {unix.SYS_KEYCTL, -1},
		"io_uring_setup":  {unix.SYS_IO_URING_SETUP, 0},
		"perf_event_open": {unix.SYS_PERF_EVENT_OPEN, 0},
		"socket(AF_KEY)":  {unix.SYS_SOCKET, unix.AF_KEY},
	}
	const call = `
import ctypes, sys
libc = ctypes.CDLL(None, use_errno=True)
libc.syscall(*[ctypes.c_long(int(n)) for n in sys.argv[1].strip("[]").split() + [0] * 4])
print(ctypes.get_errno())`
	for _, writable := range [][]string{nil, {"/opt"}} {
		spec := testSpec()
		spec.Writable = writable
		box := start(t, backend, spec)
		for name, arguments := range refused {
			if got := output(t, box, "python3", "-c", call, fmt.Sprint(arguments)); got != fmt.Sprint(int(unix.EPERM)) {
				t.Errorf("with writable %q, %s gave errno %s", writable, name, got)
			}
		}
		const mount = `import ctypes; print(ctypes.CDLL(None).mount(b"none", b"/tmp", b"tmpfs", 0, None))`
		if output(t, box, "python3", "-c", mount) != "-1" {
			t.Errorf("with writable %q, the job can mount", writable)
		}
		if got := output(t, box, "grep", "CapPrm", "/proc/1/status"); got != "CapPrm: 00000000000000e0" {
			t.Errorf("with writable %q, the agent has more than KILL, SETGID and SETUID: %s", writable, got)
		}
	}
}

func TestAppArmorConfinesTheJob(t *testing.T) {
	backend := newBackend(t, "")
	if !backend.runtime.appArmor {
		t.Skip("this kernel has no AppArmor")
	}
	spec := testSpec()
	for _, want := range []string{"kiln-sandbox (enforce)", "kiln-sandbox-writable (enforce)"} {
		if got := output(t, start(t, backend, spec), "cat", "/proc/self/attr/current"); got != want {
			t.Errorf("the job's profile is %q, want %q", got, want)
		}
		spec.Writable = []string{"/opt"}
	}
}

func TestSystemdHasEachContainerAsAScope(t *testing.T) {
	backend := newBackend(t, "")
	if shared.daemon.Slice == "" {
		t.Skip("this host does not run systemd on cgroup v2")
	}
	spec := testSpec()
	spec.CPUs = 1.0 / 3
	_, c := attach(t, backend, spec)
	// systemd writes a scope's limits again whenever it reloads, from what it was told.
	must(t, exec.Command("systemctl", "daemon-reload").Run())
	dir := c.meter.group.Dirs["memory"]
	if filepath.Base(filepath.Dir(dir)) != shared.daemon.Slice || filepath.Ext(dir) != ".scope" {
		t.Errorf("the container is in %s", dir)
	}
	got, err := c.meter.group.Limits()
	if want := backend.runtime.limits(spec); err != nil || got != want {
		t.Errorf("after a reload the limits are %+v, %v; want %+v", got, err, want)
	}
}

func TestAContainerThatDiesOfMemoryIsStillMeasured(t *testing.T) {
	for _, runtime := range []string{"runc", dockertest.Runsc} {
		t.Run(runtime, func(t *testing.T) {
			backend := newBackend(t, runtime)
			spec := testSpec()
			spec.DiskBytes = 4 * spec.MemoryBytes
			box, c := attach(t, backend, spec)
			// Files in memory belong to no process, so the kernel's victim may well be the agent.
			if result := run(t, box, "sh", "-c", "exec head -c 200M /dev/zero >big"); result.Limit != wire.LimitMemory {
				t.Errorf("the result is %+v", result)
			}
			must(t, box.Destroy())
			if got, err := c.Measure(); err != nil || got.OOMKills == 0 || got.CPU == 0 || got.PeakMemoryBytes < spec.MemoryBytes {
				t.Errorf("with its cgroup gone, the container measures %+v, %v", got, err)
			}
		})
	}
}

func TestAKilledContainerIsNotTakenForOutOfMemory(t *testing.T) {
	backend := newBackend(t, "")
	_, c := attach(t, backend, testSpec())
	// Whether the meter's last reading beats Docker to the cgroup is up to the scheduler.
	alive, err := c.Measure()
	must(t, err)
	must(t, c.client.ContainerKill(t.Context(), c.name, "KILL"))
	must(t, awaitContainer(t.Context(), c.client, c.name, container.WaitConditionNotRunning))
	if _, err := c.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("reading gave %v", err)
	}
	if got, err := c.Measure(); err != nil || got.OOMKills != 0 || alive.CPU == 0 || got.CPU < alive.CPU {
		t.Errorf("the container measured %+v, and now %+v, %v", alive, got, err)
	}
}

func TestSweepTakesOnlyWhatTheDeadLeft(t *testing.T) {
	live, dead := newBackend(t, ""), newBackend(t, "")
	box, kept := attach(t, live, testSpec())
	_, left := attach(t, dead, testSpec())

	// As when a process dies: its connections close, and its lock goes.
	left.stream.Close()
	must(t, awaitContainer(t.Context(), left.client, left.name, container.WaitConditionNotRunning))
	must(t, dead.dir.Release())
	must(t, os.Mkdir(dead.dir.Path, 0o700))

	must(t, newBackend(t, "").Sweep(t.Context()))
	if exists(t, left) || !exists(t, kept) {
		t.Errorf("the dead backend's container is there: %t; the live one's: %t", exists(t, left), exists(t, kept))
	}
	output(t, box, "true")
}

func TestAnImageIsImportedOnceAndAgainIfItGoes(t *testing.T) {
	backend := newBackend(t, "")
	var log strings.Builder
	backend.images.log = slog.New(slog.NewTextHandler(&log, nil))

	// The image needs nothing of ours, nor even a shell.
	source := t.TempDir()
	must(t, os.WriteFile(filepath.Join(source, "greeting"), []byte("hello"), 0o644))
	store, err := image.Open(t.TempDir(), nil)
	must(t, err)
	defer store.Close()
	_, err = store.Add(t.Context(), "bare", image.Source{Ref: source})
	must(t, err)
	spec := testSpec()
	spec.Image, err = store.Get(t.Context(), "bare")
	must(t, err)

	for round := 1; round <= 2; round++ {
		var starts errgroup.Group
		for range 2 {
			starts.Go(func() error {
				box, err := sandbox.Start(t.Context(), backend, spec)
				if err != nil {
					return err
				}
				return box.Destroy()
			})
		}
		must(t, starts.Wait())
		if got := strings.Count(log.String(), "importing"); got != round {
			t.Errorf("there were %d imports by round %d", got, round)
		}
		_, err := backend.client.ImageRemove(t.Context(), backend.images.tag(spec.Image), dockerimage.RemoveOptions{})
		must(t, err)
	}
}

func TestWhatCannotBeAppliedIsAnError(t *testing.T) {
	backend := newBackend(t, "")
	must(t, backend.images.ensure(t.Context(), shared.base))

	c := &instance{client: backend.client, name: "kiln-warned"}
	config := backend.runtime.containerConfig(backend.images.tag(shared.base), backend.dir.Path)
	// Every daemon warns of this, for one reason or another. The container never starts.
	wantError(t, c.create(t.Context(), config, &container.HostConfig{Resources: container.Resources{OomKillDisable: new(true)}}), "would not apply")
	must(t, c.Destroy())

	for words, change := range map[string]func(*sandbox.Spec){
		"all need a limit": func(spec *sandbox.Spec) { spec.Pids = 0 },
		"start container":  func(spec *sandbox.Spec) { spec.GPUs = 1000 },
		"import image":     func(spec *sandbox.Spec) { spec.Image = sandbox.Image{Digest: "other", RootFS: shared.agent} },
	} {
		spec := testSpec()
		change(&spec)
		_, err := backend.Start(t.Context(), spec)
		wantError(t, err, words)
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := backend.Start(cancelled, testSpec())
	wantError(t, err, "canceled")

	if left, err := backend.client.ContainerList(t.Context(), container.ListOptions{All: true}); err != nil || len(left) > 0 {
		t.Errorf("the failures left %v, %v", left, err)
	}
}

// A real daemon cannot be made to fail a removal on cue.
func TestAnotherCallersFailedRemovalIsAnError(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodDelete {
			http.Error(w, "removal is already in progress", http.StatusConflict)
			return
		}
		fmt.Fprint(w, `{"StatusCode": 137, "Error": {"Message": "device or resource busy"}}`)
	}))
	defer server.Close()
	daemon, err := client.NewClientWithOpts(client.WithHost("tcp://" + server.Listener.Addr().String()))
	must(t, err)
	defer daemon.Close()
	wantError(t, removeContainer(t.Context(), daemon, "stuck"), "device or resource busy")
}

func TestADaemonMustBeLocalAndAble(t *testing.T) {
	_, err := connect("tcp://docker.example.com:2375")
	wantError(t, err, "must run on this host")

	info := system.Info{
		MemoryLimit: true, SwapLimit: true, CPUCfsPeriod: true, CPUCfsQuota: true, PidsLimit: true,
		SecurityOptions: []string{"name=apparmor", "name=seccomp,profile=builtin"}, DefaultRuntime: "safe",
		Runtimes: map[string]system.RuntimeWithStatus{"safe": {Runtime: system.Runtime{Path: "/opt/runsc"}}},
	}
	if got, err := chooseRuntime(info, ""); err != nil || got != (runtime{name: "safe", gVisor: true, appArmor: true}) {
		t.Errorf("chose %+v, %v", got, err)
	}
	_, err = chooseRuntime(info, "kata")
	wantError(t, err, `no runtime "kata"`)
	info.SwapLimit, info.SecurityOptions = false, nil
	_, err = chooseRuntime(info, "")
	wantError(t, err, "cannot apply seccomp, swap limits")
}

// BenchmarkStart times a sandbox from nothing to its agent's answer, and its removal.
func BenchmarkStart(b *testing.B) {
	for _, runtime := range []string{"runc", dockertest.Runsc} {
		b.Run(runtime, func(b *testing.B) {
			backend := newBackend(b, runtime)
			must(b, backend.images.ensure(b.Context(), shared.base))
			var starting time.Duration
			for b.Loop() {
				began := time.Now()
				box := start(b, backend, testSpec())
				starting += time.Since(began)
				must(b, box.Destroy())
			}
			b.ReportMetric(starting.Seconds()*1000/float64(b.N), "start-ms/op")
		})
	}
}
