package docker

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"syscall"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/client"
	"golang.org/x/sys/unix"

	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/cgroup"
)

// meter reads a container's cgroup on the host. Docker removes that soon after
// the container dies, so the meter takes a last reading at the moment of death.
type meter struct {
	client      *client.Client
	name        string
	group       *cgroup.Group
	idleMemory  int64
	memoryLimit int64

	// process is a pidfd of the container's first process.
	process *os.File
	raw     syscall.RawConn
	// settled is closed once last is final.
	settled chan struct{}
	cancel  context.CancelFunc

	mu     sync.Mutex
	last   cgroup.Usage
	killed bool
}

// newMeter finds a running container's cgroup, and checks that it has the limits.
func newMeter(ctx context.Context, daemon *client.Client, name string, limits cgroup.Limits, idleMemory int64) (*meter, error) {
	inspected, err := daemon.ContainerInspect(ctx, name)
	if err != nil {
		return nil, fmt.Errorf("inspect container: %w", err)
	}
	if !inspected.State.Running {
		return nil, fmt.Errorf("the container ended at once, with code %d; is kiln-agent static, and built for this host?", inspected.State.ExitCode)
	}
	// The descriptor comes first: the cgroup then shows that it is of the right process.
	fd, err := unix.PidfdOpen(inspected.State.Pid, 0)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errUnseen, err)
	}
	_ = unix.SetNonblock(fd, true) // It fails only for a bad descriptor.
	m := &meter{client: daemon, name: name, idleMemory: idleMemory, memoryLimit: limits.MemoryBytes, process: os.NewFile(uintptr(fd), "pidfd"), settled: make(chan struct{})}
	m.raw, err = m.process.SyscallConn()
	if err == nil {
		m.group, err = limitedGroup(inspected.ID, inspected.State.Pid, limits)
	}
	if err != nil {
		return nil, errors.Join(err, m.process.Close())
	}
	ctx, m.cancel = context.WithCancel(context.Background())
	go m.watch(ctx)
	return m, nil
}

var errUnseen = errors.New("cannot see the container on this host; kiln must share the daemon's pid and cgroup namespaces")

func limitedGroup(id string, pid int, want cgroup.Limits) (*cgroup.Group, error) {
	group, err := cgroup.OfProcess(pid)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errUnseen, err)
	}
	for _, dir := range group.Dirs {
		if !strings.Contains(dir, id) {
			return nil, errUnseen
		}
	}
	got, err := group.Limits()
	if err != nil {
		return nil, fmt.Errorf("read the container's limits back: %w", err)
	}
	// The kernel rounds memory down to pages.
	want.MemoryBytes -= want.MemoryBytes % int64(os.Getpagesize())
	if got != want {
		return nil, fmt.Errorf("the container's limits are %+v, not %+v", got, want)
	}
	return group, nil
}

func (m *meter) watch(ctx context.Context) {
	defer close(m.settled)
	err := m.raw.Read(func(fd uintptr) bool {
		ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
		return ready > 0
	})
	if err != nil {
		return
	}
	err = m.refresh()
	if err == nil {
		return
	}
	m.mu.Lock()
	killed := m.killed
	m.mu.Unlock()
	if killed {
		return
	}

	// The cgroup went first. The daemon was watching it too, though it can miss a kill.
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	_ = awaitContainer(ctx, m.client, m.name, container.WaitConditionNotRunning)
	if inspected, err := m.client.ContainerInspect(ctx, m.name); err == nil && inspected.State.OOMKilled {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.last.OOMKills++
	}
}

func (m *meter) refresh() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	usage, err := m.group.Usage()
	if err != nil {
		return err
	}
	// A cgroup's files go one by one, and a missing memory.peak reads as zero.
	usage.PeakMemoryBytes = max(usage.PeakMemoryBytes, m.last.PeakMemoryBytes)
	if usage.ReachedLimit {
		usage.PeakMemoryBytes = max(usage.PeakMemoryBytes, m.memoryLimit)
	}
	m.last = usage
	return nil
}

func (m *meter) measure() (sandbox.Measurement, error) {
	if err := m.refresh(); errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENODEV) {
		<-m.settled
	} else if err != nil {
		return sandbox.Measurement{}, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return sandbox.Measurement{CPU: m.last.CPU, PeakMemoryBytes: max(m.last.PeakMemoryBytes-m.idleMemory, 0), OOMKills: m.last.OOMKills}, nil
}

// kill ends the container's first process, and with it all the others.
func (m *meter) kill() {
	m.mu.Lock()
	m.killed = true
	m.mu.Unlock()
	// It fails only if the process has ended already.
	_ = m.raw.Control(func(fd uintptr) { _ = unix.PidfdSendSignal(int(fd), unix.SIGKILL, nil, 0) })
}

func (m *meter) close() {
	m.cancel()
	_ = m.process.Close()
	<-m.settled
}
