package gvisor

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/cgroup"
)

// instance is a sandbox that runsc or a launcher has started. It dies with that, and that with this process.
type instance struct {
	sandbox.Pipes
	backend  *Backend
	spec     sandbox.Spec
	id       string
	dir      string
	snapshot *sandbox.Template[sandbox.BootSnapshot] // Nil after a cold start.

	cgroup *cgroup.Group
	// At most one of these is set.
	runsc    *exec.Cmd
	launcher *launcher

	// idlePeak is the memory in use before any job, which is not the job's.
	idlePeak atomic.Int64
	// memoryLimit is the most unreclaimable memory that the cgroup may have while the job is within its limit.
	memoryLimit atomic.Int64
	// settled says that the memory limit is final.
	settled bool
	// unpin is set by PinForLife.
	unpin func()
	stop  sync.Once
}

// launch starts a sandbox, restoring snapshot if it is not nil. The instance releases the snapshot.
func (b *Backend) launch(spec sandbox.Spec, snapshot *sandbox.Template[sandbox.BootSnapshot]) (*instance, error) {
	id := b.nextID()
	in := &instance{backend: b, spec: spec, id: id, dir: b.path(id), snapshot: snapshot}
	if err := in.start(spec); err != nil {
		return nil, errors.Join(err, in.Destroy())
	}
	return in, nil
}

func (in *instance) start(spec sandbox.Spec) error {
	config, err := json.Marshal(in.backend.ociSpec(spec))
	if err != nil {
		return err
	}
	if err := os.Mkdir(in.dir, 0o711); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(in.dir, "config.json"), config, 0o600); err != nil {
		return err
	}
	if in.cgroup, err = in.backend.cgroup.NewChild(in.id, hostLimits(spec, bootBytes)); err != nil {
		return err
	}
	// runsc can save only a sandbox of its own, and a disk needs a gofer.
	if in.backend.launchers != nil && in.snapshot != nil && !spec.LongLived && !spec.Disk {
		return in.startByLauncher()
	}
	return in.startByRunsc()
}

func (in *instance) startByLauncher() (err error) {
	if in.launcher, err = in.backend.launchers.take(); err != nil {
		return fmt.Errorf("start a launcher: %w", err)
	}
	request := launchRequest{
		ID: in.id, Flags: in.flags(), BundleDir: in.dir, SnapshotDir: in.snapshot.Source.Dir,
		CPUQuota: hostLimits(in.spec, 0).CPUQuotaMicros(), CPUPeriod: cgroup.CPUPeriodMicros,
	}
	return in.ConnectTo("the launcher", func(streams ...*os.File) error { return in.launcher.launch(request, streams, in.cgroup) })
}

func (in *instance) startByRunsc() error {
	verb := []string{"run"}
	if in.snapshot != nil {
		verb = []string{"restore", "-image-path", in.snapshot.Source.Dir}
	} else if in.spec.Checkpoint != "" {
		checkpoint, err := filepath.Abs(in.spec.Checkpoint)
		if err != nil {
			return err
		}
		// In the background, reading the files and memory back would count against the job's time.
		verb = []string{"restore", "-background=false", "-image-path", checkpoint}
	}
	runsc := exec.Command(in.backend.config.Runsc, append(append(in.flags(), verb...), "-bundle", in.dir, in.id)...) //nolint:noctx // Destroy ends it.
	runsc.SysProcAttr = ownSession()
	// Nothing of the worker's environment, with its credentials, goes near a sandbox.
	runsc.Env = []string{"GOGC=off", "GOMAXPROCS=1"}
	workInHelperDir(runsc, in.backend.config.Runsc)
	start := func() error { return in.cgroup.StartBy(runsc, func() error { return startWithSlack(runsc) }) }
	if err := in.Connect(runsc, start); err != nil {
		return err
	}
	in.runsc = runsc
	return nil
}

// timerSlack is how late the host may wake a sandbox's timers. Go's monitor thread
// sleeps 20 µs at a time, and waking it that often took a tenth of a short job's CPU.
const timerSlack = 500 * time.Microsecond

// startWithSlack starts cmd from a thread that has timerSlack, which all its descendants inherit.
func startWithSlack(cmd *exec.Cmd) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	const usual = 0
	// Without it the sandbox is only slower.
	_ = unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(timerSlack.Nanoseconds()), 0, 0, 0)
	defer func() { _ = unix.Prctl(unix.PR_SET_TIMERSLACK, usual, 0, 0, 0) }()
	return cmd.Start()
}

// ownSession keeps the Ctrl-C that drains a worker from reaching its sandboxes.
func ownSession() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

// Read makes the memory limit final when the agent first speaks.
func (in *instance) Read(buffer []byte) (int, error) {
	n, err := in.Pipes.Read(buffer)
	if n > 0 && !in.settled {
		in.settled = true
		if err := errors.Join(in.settle(), in.unlinkDisk()); err != nil {
			return 0, err
		}
	}
	return n, err
}

func (in *instance) Destroy() (err error) {
	in.stop.Do(func() {
		if in.cgroup != nil {
			in.cgroup.Kill()
		}
		if in.runsc != nil {
			_ = in.runsc.Process.Kill()
			_ = in.runsc.Wait() // It was killed.
		}
		in.Disconnect()
		if in.unpin != nil {
			in.unpin()
		}
		if in.snapshot != nil {
			in.snapshot.Release()
		}
	})
	if in.cgroup != nil {
		err = in.cgroup.Destroy()
	}
	return errors.Join(err, in.unlinkDisk(), os.RemoveAll(in.dir))
}
