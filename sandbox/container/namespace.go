package container

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"sync"

	"golang.org/x/sys/unix"

	"example.com/kiln/internal/thread"
	"example.com/kiln/sandbox/wire"
)

// namespace is the backend's own mount namespace, in which crun runs. The host sees none of its mounts,
// and the kernel removes them all when this process ends, however it ends.
type namespace struct {
	handle *os.File
	// files is privateDir, from any thread.
	files *os.Root

	requests chan request
	threads  sync.WaitGroup
	closing  sync.Once
}

type request struct {
	work func() error
	done chan<- error
}

// privateDir is covered by a tmpfs in the namespace. Any user can reach it, as a container's must.
const privateDir = "/run"

// Directories in privateDir.
const (
	agentDir  = "agent"
	imagesDir = "images"
	// bundlesDir has a configuration for each container, and stateDir what crun keeps.
	bundlesDir, stateDir = "bundles", "state"
	// stackDir and changesDir are mount points. A container that needs them has a copy of the namespace.
	stackDir, changesDir = "stack", "changes"
)

// agentFile is the copy of the agent in privateDir.
var agentFile = filepath.Join(agentDir, filepath.Base(wire.AgentPath))

func privatePath(names ...string) string { return filepath.Join(privateDir, filepath.Join(names...)) }

func newNamespace(agentPath string) (*namespace, error) {
	agent, err := os.ReadFile(agentPath)
	if err != nil {
		return nil, err
	}
	n := &namespace{requests: make(chan request)}
	if err := thread.OffMain(func() error { return n.create(agent) }); err != nil {
		n.close()
		return nil, fmt.Errorf("make a mount namespace: %w", err)
	}
	for range 1 + runtime.NumCPU()/4 {
		n.threads.Go(func() { _ = thread.OffMain(n.serve) })
	}
	return n, nil
}

func (n *namespace) create(agent []byte) (err error) {
	runtime.LockOSThread() // The thread must not serve other goroutines afterwards.
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return os.NewSyscallError("unshare", err)
	}
	unix.Umask(0o022)
	// The host's unmounts still reach the namespace, so it keeps no device busy.
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return os.NewSyscallError("detach from the host's mounts", err)
	}
	// crun refuses a host that has both versions of cgroups, even when it is to make none. Other hosts have nothing here.
	_ = unix.Unmount("/sys/fs/cgroup/unified", unix.MNT_DETACH)
	if err := unix.Mount("tmpfs", privateDir, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=0711"); err != nil {
		return os.NewSyscallError("mount tmpfs", err)
	}
	if n.files, err = os.OpenRoot(privateDir); err != nil {
		return err
	}
	for _, dir := range []string{agentDir, imagesDir, bundlesDir, stateDir, stackDir, changesDir} {
		if err := n.files.Mkdir(dir, 0o755); err != nil {
			return err
		}
	}
	n.handle, err = os.Open("/proc/thread-self/ns/mnt")
	return errors.Join(err, n.files.WriteFile(agentFile, agent, 0o755))
}

// serve runs requests on a thread of its own until the namespace is closed. The threads are kept, because a
// thread that ends takes with it every process that it ever started with a parent-death signal.
func (n *namespace) serve() error {
	runtime.LockOSThread()
	// A thread can enter a mount namespace only once it has a root and a working directory of its own.
	err := os.NewSyscallError("unshare", unix.Unshare(unix.CLONE_FS))
	if err == nil {
		unix.Umask(0o022)
		err = n.enter()
	}
	for request := range n.requests {
		if err != nil {
			request.done <- err
			continue
		}
		request.done <- request.work()
		err = n.enter() // The work may have moved to a copy.
	}
	return nil
}

func (n *namespace) enter() error {
	return os.NewSyscallError("setns", unix.Setns(int(n.handle.Fd()), unix.CLONE_NEWNS))
}

// do runs work in the namespace. It must not be called after close.
func (n *namespace) do(work func() error) error {
	done := make(chan error)
	n.requests <- request{work, done}
	return <-done
}

func (n *namespace) close() {
	n.closing.Do(func() { close(n.requests) })
	n.threads.Wait()
	if n.files != nil {
		_ = n.files.Close()
	}
	_ = n.handle.Close()
}
