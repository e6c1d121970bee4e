package container

import (
	"encoding/json"
	"errors"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/agent"
	"example.com/kiln/sandbox/cgroup"
)

// instance is one crun process with the container beneath it. If this process dies, the agent's stdin closes and both end.
type instance struct {
	sandbox.Pipes
	backend *Backend
	id      string
	cgroup  *cgroup.Group
	crun    *exec.Cmd
	stop    sync.Once
}

// idleBytes is what crun, the agent and the namespaces hold before a job starts.
const idleBytes = 4 << 20

func hostLimits(spec sandbox.Spec) cgroup.Limits {
	return cgroup.Limits{
		// What is not the job's grows as the job works, and page tables grow with its memory.
		MemoryBytes: spec.MemoryBytes + 2*idleBytes + 2<<20 + spec.MemoryBytes/128,
		CPUs:        spec.CPUs,
		Pids:        spec.Pids + agent.Threads + 1, // crun is the one.
	}
}

func (in *instance) configFile() string { return filepath.Join(bundlesDir, in.id+".json") }

func (in *instance) start(spec sandbox.Spec) error {
	b := in.backend
	root, err := b.mounts.rootFor(spec)
	if err != nil {
		return err
	}
	description, err := ociSpec(spec, root.path())
	if err != nil {
		return err
	}
	config, err := json.Marshal(description)
	if err != nil {
		return err
	}
	if err := b.namespace.files.WriteFile(in.configFile(), config, 0o600); err != nil {
		return err
	}
	if in.cgroup, err = b.cgroup.NewChild(in.id, hostLimits(spec)); err != nil {
		return err
	}
	if err := in.cgroup.KillOneForMemory(); err != nil {
		return err
	}

	//nolint:noctx // Destroy ends it.
	in.crun = exec.Command(b.config.Crun, "--root", privatePath(stateDir), "--cgroup-manager", "disabled", "run", "--config", privatePath(in.configFile()), in.id)
	// Nothing of the worker's environment, with its credentials, goes near a container.
	in.crun.Env, in.crun.Dir = []string{}, privatePath(bundlesDir)
	// Its own session keeps the Ctrl-C that drains a worker from reaching it.
	in.crun.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return b.namespace.do(func() error {
		if err := root.assemble(); err != nil {
			return err
		}
		return in.Connect(in.crun, func() error { return in.cgroup.StartFromThread(in.crun) })
	})
}

func (in *instance) Measure() (sandbox.Measurement, error) {
	usage, err := in.cgroup.Usage()
	if err == nil && usage.OOMKills > 0 && !usage.ReachedLimit {
		err = errors.New("the host ran out of memory and killed part of the container")
	}
	return sandbox.Measurement{CPU: usage.CPU, PeakMemoryBytes: max(usage.PeakMemoryBytes-idleBytes, 0), OOMKills: usage.OOMKills}, err
}

// HostCPU implements sandbox.Prioritizer.
func (in *instance) HostCPU() (time.Duration, error) { return in.cgroup.CPUTime() }

// SetBackground implements sandbox.Prioritizer.
func (in *instance) SetBackground(background bool) error {
	return in.cgroup.SetBackground(background, cgroup.WeightHigh)
}

// LayersAreStacked implements sandbox.Stacked.
func (*instance) LayersAreStacked() {}

func (in *instance) Destroy() (err error) {
	in.stop.Do(func() {
		if in.crun != nil && in.crun.Process != nil {
			in.cgroup.Kill()
			_ = in.crun.Process.Kill()
			_ = in.crun.Wait() // It was killed.
		}
		in.Disconnect()
	})
	if in.cgroup != nil {
		err = in.cgroup.Destroy()
	}
	files := in.backend.namespace.files
	return errors.Join(err, files.RemoveAll(in.configFile()), files.RemoveAll(filepath.Join(stateDir, in.id)))
}
