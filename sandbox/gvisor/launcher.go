package gvisor

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"sync"

	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/cgroup"
)

// launcher is a kiln-launcher process, which spares each restore a start of runsc: see deploy/gvisor/launcher.
// Its sandboxes die with it, and it ends when this process does.
type launcher struct {
	cmd    *exec.Cmd
	socket *sandbox.Socket
}

// launchRequest is sent with the sandbox's three streams and the cgroup's files.
type launchRequest struct {
	ID                     string
	Flags                  []string
	BundleDir, SnapshotDir string
	CPUQuota, CPUPeriod    int64
	Unified                bool
}

// launchers starts a few launchers as they are needed, since each starts one sentry at a time.
type launchers struct {
	program, runsc string

	mu   sync.Mutex
	all  []*launcher
	next int
}

// findLaunchers returns nil if this gVisor is not kiln's build.
func findLaunchers(runsc string) *launchers {
	program := filepath.Join(helperDir(runsc), "kiln-launcher")
	if _, err := os.Stat(program); err != nil {
		return nil
	}
	return &launchers{program: program, runsc: runsc, all: make([]*launcher, 1+runtime.NumCPU()/8)}
}

// take returns the launchers in turn, and replaces one that has died.
func (ls *launchers) take() (_ *launcher, err error) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	ls.next = (ls.next + 1) % len(ls.all)
	if l := ls.all[ls.next]; l != nil && !l.socket.HungUp() {
		return l, nil
	} else if l != nil {
		// Its socket stays open, for its sandboxes to learn of its death.
		_ = l.cmd.Wait()
	}
	ls.all[ls.next], err = ls.start()
	return ls.all[ls.next], err
}

func (ls *launchers) start() (*launcher, error) {
	socket, theirs, err := sandbox.NewSocket()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	cmd := exec.Command(ls.program, ls.runsc) //nolint:noctx // It ends with its socket.
	cmd.Stdin, cmd.Stderr, cmd.SysProcAttr = theirs, os.Stderr, ownSession()
	// Nothing of the worker's environment, with its credentials, goes near a sandbox.
	cmd.Env = []string{"GOMAXPROCS=1"}
	workInHelperDir(cmd, ls.runsc)
	if err := startWithSlack(cmd); err != nil {
		socket.Close()
		return nil, err
	}
	return &launcher{cmd: cmd, socket: socket}, nil
}

func (ls *launchers) close() {
	for _, l := range ls.all {
		if l != nil {
			l.kill()
			l.socket.Close()
			_ = l.cmd.Wait() // It was killed.
		}
	}
}

func (l *launcher) kill() { _ = l.cmd.Process.Kill() }

// launch asks for a sandbox in group. If that fails, as when the group is gone by then, the streams close.
func (l *launcher) launch(request launchRequest, streams []*os.File, group *cgroup.Group) error {
	request.Unified = group.Unified
	packet, err := json.Marshal(request)
	if err != nil {
		return err
	}
	cgroups, err := group.OpenForStarter(l.cmd.Process.Pid)
	if err != nil {
		return err
	}
	defer cgroups.Close()
	return l.socket.Send(packet, slices.Concat(streams, cgroups))
}
