package firecracker

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/cgroup"
)

// machine is one jailed Firecracker process and all that the host holds for it.
type machine struct {
	net.Conn // To the agent, once connected.

	root    string // The jail's "/".
	uid     int
	group   *cgroup.Group
	process *os.Process
	exited  chan struct{}
	exit    error // Set before exited is closed.
	output  *output
	// chargesCPU says that the whole VM's CPU time counts as the job's, because the job can take the agent over.
	chargesCPU bool

	mu sync.Mutex
	// undo holds what Destroy has yet to do, last first.
	undo []func() error
}

// launch says how to start a machine.
type launch struct {
	spec sandbox.Spec
	// files maps names in the jail to files on the host. The drives need not be named.
	files map[string]string
	// template says that the machine is to be saved.
	template bool
}

// maxFileBytes bounds each file that Firecracker writes.
func (l launch) maxFileBytes() int64 {
	if l.template {
		return sizeFor(l.spec).memoryMiB * mib
	}
	if l.spec.Disk {
		return max(l.spec.DiskBytes, minDiskBytes)
	}
	return 4 << 10 // Room for the jailer's pid file.
}

// launch starts Firecracker in a new jail, with no guest yet.
func (b *Backend) launch(l launch) (_ *machine, err error) {
	m := &machine{exited: make(chan struct{}), output: &output{}, chargesCPU: l.spec.Root}
	defer func() {
		if err != nil {
			err = errors.Join(err, m.Destroy())
		}
	}()

	// The jailer names the jail after the file that this resolves to.
	program, err := filepath.EvalSymlinks(b.config.Firecracker)
	if err != nil {
		return nil, err
	}
	var claim io.Closer
	if m.uid, claim, err = b.uids.claim(); err != nil {
		return nil, err
	}
	m.undo = append(m.undo, sync.OnceValue(claim.Close))

	id := "vm-" + strconv.FormatUint(b.launches.Add(1), 10)
	base := filepath.Join(b.private, id)
	m.root = filepath.Join(base, filepath.Base(program), id, "root")
	m.undo = append(m.undo, func() error { return os.RemoveAll(base) })
	if err := os.MkdirAll(m.root, 0o700); err != nil {
		return nil, err
	}
	l.files[driveFile] = l.spec.Image.RootFS
	for i, layer := range l.spec.AllLayers() {
		l.files[layerFile(i)] = layer
	}
	for name, source := range l.files {
		if err := b.linker.link(source, filepath.Join(m.root, name)); err != nil {
			return nil, err
		}
	}

	if l.spec.Disk {
		if err := makeDisk(filepath.Join(m.root, diskFile), l.spec.DiskBytes, m.uid); err != nil {
			return nil, err
		}
	}

	size := sizeFor(l.spec)
	limits := cgroup.Limits{MemoryBytes: size.hostMemoryBytes(), CPUs: l.spec.CPUs, Pids: size.hostThreads()}
	if m.group, err = b.groups.NewChild(id, limits); err != nil {
		return nil, err
	}
	m.undo = append(m.undo, m.group.Destroy)

	// Given no cgroup arguments, the jailer stays in the group that it is started in.
	owner := strconv.Itoa(m.uid)
	return m, m.start(exec.Command(b.config.Jailer,
		"--id", id, "--exec-file", program, "--chroot-base-dir", base, "--uid", owner, "--gid", owner,
		"--resource-limit", "no-file=256", "--resource-limit", "fsize="+strconv.FormatInt(l.maxFileBytes(), 10),
		"--", "--api-sock", apiFile, "--level", "Warning"))
}

func (m *machine) start(jailer *exec.Cmd) error {
	lifeline, held, err := os.Pipe()
	if err != nil {
		return err
	}
	defer lifeline.Close()
	m.undo = append(m.undo, sync.OnceValue(held.Close))

	jailer.Stdin, jailer.Stdout, jailer.Stderr = lifeline, m.output, m.output
	jailer.Env = []string{}
	// Its own session keeps a terminal's Ctrl-C from it, so that the worker can drain.
	jailer.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Cloneflags: unix.CLONE_NEWNET | unix.CLONE_NEWIPC}
	if err := m.group.Start(jailer); err != nil {
		return fmt.Errorf("start jailer: %w", err)
	}
	m.process = jailer.Process
	go func() {
		m.exit = jailer.Wait()
		close(m.exited)
	}()
	m.undo = append(m.undo, m.kill)
	return killOnHangUp(lifeline, m.process.Pid)
}

// killOnHangUp has the kernel kill pid when the pipe's other end closes, as it
// does when this process dies. A parent-death signal would be lost when the
// jailer changes user.
func killOnHangUp(pipe *os.File, pid int) error {
	for _, setting := range [][2]int{{unix.F_SETSIG, int(unix.SIGKILL)}, {unix.F_SETOWN, pid}, {unix.F_SETFL, unix.O_ASYNC | unix.O_NONBLOCK}} {
		if _, err := unix.FcntlInt(pipe.Fd(), setting[0], setting[1]); err != nil {
			return fmt.Errorf("tie the VM to this process: %w", err)
		}
	}
	return nil
}

func (m *machine) kill() error {
	if err := m.process.Kill(); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	<-m.exited
	return nil
}

// fail destroys a machine that did not come up, and adds the end of Firecracker's output to cause.
func (m *machine) fail(cause error) error {
	err := m.Destroy()
	if text := m.output.String(); text != "" {
		cause = fmt.Errorf("%w; firecracker printed %q", cause, text)
	}
	return errors.Join(cause, err)
}

// Measure reports the death of the whole VM. The agent meters the job, unless the job has root.
func (m *machine) Measure() (sandbox.Measurement, error) {
	usage, err := m.group.Usage()
	measurement := sandbox.Measurement{OOMKills: usage.OOMKills}
	if m.chargesCPU {
		measurement.CPU = usage.CPU
	}
	return measurement, err
}

// HostCPU implements sandbox.Prioritizer.
func (m *machine) HostCPU() (time.Duration, error) { return m.group.CPUTime() }

// SetBackground implements sandbox.Prioritizer.
func (m *machine) SetBackground(background bool) error {
	return m.group.SetBackground(background, cgroup.WeightHigh)
}

func (m *machine) Destroy() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	var failed []func() error
	var errs []error
	for _, step := range slices.Backward(m.undo) {
		if err := step(); err != nil {
			failed, errs = slices.Insert(failed, 0, step), append(errs, err)
		}
	}
	m.undo = failed
	return errors.Join(errs...)
}

// output keeps the end of what Firecracker prints. Past a bound it hangs up, so
// that a guest which finds a way to print cannot keep the worker busy.
type output struct {
	mu    sync.Mutex
	tail  []byte
	total int
}

func (o *output) Write(data []byte) (int, error) {
	const keptBytes, maxBytes = 2 << 10, 256 << 10
	o.mu.Lock()
	defer o.mu.Unlock()
	o.total += len(data)
	if o.total > maxBytes {
		return 0, errors.New("too much output")
	}
	o.tail = append(o.tail, data...)
	o.tail = o.tail[max(0, len(o.tail)-keptBytes):]
	return len(data), nil
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return string(o.tail)
}
