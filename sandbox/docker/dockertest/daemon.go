// Package dockertest runs a private Docker daemon, for tests and benchmarks.
// It shares no socket, file or network with any daemon that the host runs.
package dockertest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/docker/docker/client"
	"golang.org/x/sys/unix"

	"example.com/kiln/sandbox/cgroup"
	"example.com/kiln/sandbox/sandboxtest"
)

// Runsc is the name of the daemon's gVisor runtime.
const Runsc = "runsc"

// ErrUnavailable says that this machine cannot run a daemon at all.
var ErrUnavailable = errors.New("a private Docker daemon needs root and dockerd, which `deploy/setup test` installs")

// Daemon is a running dockerd.
type Daemon struct {
	// Host is its socket, as DOCKER_HOST names one.
	Host string
	// Slice is the systemd unit that has its containers. It is empty if the daemon has the cgroupfs driver.
	Slice string

	dir     string
	process *exec.Cmd
	exited  chan struct{}
	cgroups *cgroup.Group
}

// Start returns once a new daemon answers. If runsc is the path of that
// program, the daemon has it as the runtime Runsc.
func Start(ctx context.Context, runsc string) (_ *Daemon, err error) {
	if _, err := exec.LookPath("dockerd"); err != nil || os.Geteuid() != 0 {
		return nil, ErrUnavailable
	}
	// Images are too large for a /tmp in memory, and sockets need a short path.
	dir, err := os.MkdirTemp("/var/tmp", "kiln-dockerd-")
	if err != nil {
		return nil, err
	}
	d := &Daemon{Host: "unix://" + filepath.Join(dir, "docker.sock"), dir: dir, exited: make(chan struct{})}
	defer func() {
		if err != nil {
			err = errors.Join(err, d.Stop())
		}
	}()
	if d.cgroups, err = cgroup.NewParent(filepath.Base(dir), filepath.Join(dir, "cgroup.json")); err != nil {
		return nil, err
	}
	// This is when Docker would choose its systemd driver.
	if _, err := os.Stat("/run/systemd/system"); err == nil && d.cgroups.Unified {
		d.Slice = strings.ReplaceAll(filepath.Base(dir), "-", "_") + ".slice" // Each dash would add a parent.
	}
	if err := d.launch(runsc); err != nil {
		return nil, err
	}
	return d, d.awaitReady(ctx)
}

func (d *Daemon) launch(runsc string) error {
	name := filepath.Base(d.dir)
	driver, parent := d.cgroupDriver()
	settings := map[string]any{
		"hosts":     []string{d.Host},
		"data-root": filepath.Join(d.dir, "data"),
		"exec-root": filepath.Join(d.dir, "exec"),
		"pidfile":   filepath.Join(d.dir, "pid"),
		// If the host runs a containerd, dockerd uses it.
		"containerd-namespace":         name,
		"containerd-plugins-namespace": name + "-plugins",
		"exec-opts":                    []string{"native.cgroupdriver=" + driver},
		"cgroup-parent":                parent,

		"bridge": "none", "iptables": false, "ip6tables": false, "ip-forward": false, "ip-masq": false,
	}
	if runsc != "" {
		settings["runtimes"] = map[string]any{Runsc: map[string]string{"path": runsc}}
	}
	text, err := json.Marshal(settings)
	if err != nil {
		return err
	}
	config := filepath.Join(d.dir, "daemon.json")
	if err := os.WriteFile(config, text, 0o600); err != nil {
		return err
	}
	log, err := os.Create(filepath.Join(d.dir, "log"))
	if err != nil {
		return err
	}
	defer log.Close()

	process := exec.Command("dockerd", "--config-file", config)
	process.Stdout, process.Stderr = log, log
	// In the host's network namespace, a daemon with no bridge would delete the host's docker0.
	process.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS | syscall.CLONE_NEWNET, Setpgid: true, Pdeathsig: syscall.SIGTERM}
	if err := process.Start(); err != nil {
		return err
	}
	d.process = process
	go func() {
		defer close(d.exited)
		_ = process.Wait() // Its log says more.
	}()
	return nil
}

// cgroupDriver puts containers beneath this process's own cgroup, unless systemd places them.
func (d *Daemon) cgroupDriver() (driver, parent string) {
	if d.Slice != "" {
		return "systemd", d.Slice
	}
	if !d.cgroups.Unified {
		return "cgroupfs", filepath.Base(d.dir) // On v1, that is what a relative path means.
	}
	path, _ := filepath.Rel("/sys/fs/cgroup", d.cgroups.Dirs["memory"]) // Both are absolute.
	return "cgroupfs", "/" + path
}

func (d *Daemon) awaitReady(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, sandboxtest.Scaled(3*time.Minute))
	defer cancel()
	daemon, err := client.NewClientWithOpts(client.WithHost(d.Host))
	if err != nil {
		return err
	}
	defer daemon.Close()
	for {
		if _, err := daemon.Ping(ctx); err == nil {
			return nil
		}
		select {
		case <-time.After(50 * time.Millisecond):
		case <-ctx.Done():
			return fmt.Errorf("dockerd did not answer: %w\n%s", ctx.Err(), d.Log())
		case <-d.exited:
			return fmt.Errorf("dockerd ended:\n%s", d.Log())
		}
	}
}

// StartFor returns a daemon that lasts until the test ends.
func StartFor(t testing.TB) *Daemon {
	t.Helper()
	daemon, err := Start(t.Context(), "")
	if errors.Is(err, ErrUnavailable) {
		sandboxtest.Missing(t, "%v", err)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := daemon.Stop(); err != nil {
			t.Error(err)
		}
	})
	return daemon
}

// Listen listens on an address of the daemon's own loopback, where it can reach a registry.
func (d *Daemon) Listen(address string) (listener net.Listener, err error) {
	pid := strconv.Itoa(d.process.Process.Pid)
	if output, err := exec.Command("nsenter", "--target", pid, "--net", "ip", "link", "set", "lo", "up").CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%w: %s", err, output)
	}
	namespace, err := os.Open(filepath.Join("/proc", pid, "ns/net"))
	if err != nil {
		return nil, err
	}
	defer namespace.Close()
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread() // It stays locked, so the thread ends with this goroutine.
		if err = unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET); err == nil {
			listener, err = net.Listen("tcp", address)
		}
	}()
	<-done
	return listener, err
}

// Log returns the end of what the daemon has logged.
func (d *Daemon) Log() string {
	text, _ := os.ReadFile(filepath.Join(d.dir, "log")) // No log is an empty one.
	return string(text[max(len(text)-4000, 0):])
}

// Traces lists the directories, cgroups and mounts that containers have at this moment.
func (d *Daemon) Traces() []string {
	id := strings.Repeat("[0-9a-f]", 64)
	patterns := []string{filepath.Join(d.dir, "data/containers", id)}
	for _, dir := range d.cgroups.Dirs {
		patterns = append(patterns, filepath.Join(dir, id))
	}
	if d.Slice != "" {
		patterns = append(patterns, filepath.Join("/sys/fs/cgroup", d.Slice, "docker-"+id+".scope"))
	}
	var traces []string
	for _, pattern := range patterns {
		found, _ := filepath.Glob(pattern) // The patterns are sound.
		traces = append(traces, found...)
	}
	mounts, _ := os.ReadFile(fmt.Sprintf("/proc/%d/mounts", d.process.Process.Pid)) // A dead daemon has none.
	for mount := range strings.Lines(string(mounts)) {
		if point := strings.Fields(mount)[1]; strings.HasPrefix(point, d.dir+"/data/") || strings.HasPrefix(point, d.dir+"/exec/netns/") {
			traces = append(traces, point)
		}
	}
	return traces
}

// Stop ends the daemon and its containers, and removes its files and cgroups.
func (d *Daemon) Stop() error {
	if d.process != nil {
		_ = d.process.Process.Signal(syscall.SIGTERM) // It may have ended.
		select {
		case <-d.exited:
		case <-time.After(time.Minute):
			_ = d.process.Process.Kill()
			<-d.exited
		}
	}
	var errs []error
	if d.Slice != "" {
		errs = append(errs, exec.Command("systemctl", "stop", d.Slice).Run())
	}
	if d.cgroups != nil {
		errs = append(errs, d.cgroups.Destroy(), removeOtherCgroups(filepath.Base(d.dir)))
	}
	return errors.Join(append(errs, os.RemoveAll(d.dir))...)
}

// removeOtherCgroups removes the parents that runc made in the v1 hierarchies that kiln does not use.
func removeOtherCgroups(name string) error {
	membership, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return err
	}
	mounts, _ := filepath.Glob("/sys/fs/cgroup/*") // The pattern is sound.
	for line := range strings.Lines(string(membership)) {
		own := strings.TrimSpace(line[strings.LastIndex(line, ":")+1:])
		for _, mount := range mounts {
			_ = syscall.Rmdir(filepath.Join(mount, own, name)) // Most of these never existed.
		}
	}
	return nil
}
