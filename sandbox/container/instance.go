package container

import (
	"errors"
	"os"
	"sync"
	"time"

	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/agent"
	"example.com/kiln/sandbox/cgroup"
)

// instance is a job's container. If this process dies, the agent's stdin closes and the container ends.
type instance struct {
	sandbox.Pipes
	crun
	// zygote is nil if crun made the container. release, if set, ends the instance's use of it.
	zygote  *zygote
	release func()
	stop    sync.Once
}

func (b *Backend) newInstance() *instance { return &instance{crun: b.newCrun("")} }

// idleBytes is what the agent, the namespaces, and crun or a zygote's copy hold before a job starts.
const idleBytes = 4 << 20

// hostLimits are those of a container whose cgroup has that many processes of crun's.
func hostLimits(spec sandbox.Spec, crunProcesses int) cgroup.Limits {
	return cgroup.Limits{
		// What is not the job's grows as the job works, and page tables grow with its memory.
		MemoryBytes: spec.MemoryBytes + 2*idleBytes + 2<<20 + spec.MemoryBytes/128,
		CPUs:        spec.CPUs,
		Pids:        spec.Pids + agent.Threads + crunProcesses,
	}
}

func (in *instance) start(spec sandbox.Spec) error {
	root, err := in.backend.mounts.rootFor(spec)
	if err != nil {
		return err
	}
	description, err := ociSpec(spec, root.path())
	if err != nil {
		return err
	}
	if err := in.makeCgroup(hostLimits(spec, 1)); err != nil {
		return err
	}
	cmd, err := in.command(description)
	if err != nil {
		return err
	}
	return in.Connect(cmd, func() error { return in.run(cmd, root) })
}

func (in *instance) forkFrom(z *zygote, spec sandbox.Spec) error {
	in.zygote = z
	if err := in.makeCgroup(hostLimits(spec, 0)); err != nil {
		return err
	}
	return in.ConnectTo("the zygote's copy", func(streams ...*os.File) error { return z.fork(streams, in.cgroup) })
}

func (in *instance) Measure() (sandbox.Measurement, error) {
	usage, err := in.cgroup.Usage()
	if err == nil && usage.OOMKills > 0 && !usage.ReachedLimit {
		err = errors.New("the host ran out of memory and killed part of the container")
	}
	if in.zygote != nil && in.zygote.control.HungUp() {
		err = errors.New("the container's zygote died, and took it along")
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

func (in *instance) Destroy() error {
	in.stop.Do(func() {
		in.kill()
		in.Disconnect()
		if in.release != nil {
			in.release()
		}
	})
	return in.remove()
}
