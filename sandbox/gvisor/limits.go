package gvisor

import (
	"errors"
	"runtime"
	"time"

	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/cgroup"
)

// What gVisor needs beyond the job's own limits.
const (
	// bootBytes is gVisor's own memory until the agent first answers. After that it gets what it then uses, plus slackBytes.
	bootBytes, slackBytes = 96 << 20, 8 << 20
	// restoredBytes stands in for that measurement after a checkpoint, when the job's memory is there from the start.
	restoredBytes = 48 << 20
	// The host keeps two sets of page tables for the job's memory, and the sentry has records of its own.
	overheadShare = 128
	// Each of the job's processes takes several host threads. The job's own limit is inside.
	hostTasksPerPid, hostTasksSpare = 8, 256
)

func hostLimits(spec sandbox.Spec, overheadBytes int64) cgroup.Limits {
	if spec.LongLived {
		overheadBytes += sandbox.MemoryReserveBytes
	}
	return cgroup.Limits{
		MemoryBytes: spec.MemoryBytes + spec.MemoryBytes/overheadShare + overheadBytes,
		CPUs:        spec.CPUs,
		Pids:        spec.Pids*hostTasksPerPid + hostTasksSpare + 4*runtime.NumCPU(),
	}
}

// settle measures the sandbox's own memory when the agent first speaks, and leaves the job its limit on top.
func (in *instance) settle() error {
	own, err := in.cgroup.UnreclaimableBytes()
	if err != nil {
		return err
	}
	usage, err := in.cgroup.Usage()
	if err != nil {
		return err
	}
	in.idlePeak.Store(usage.PeakMemoryBytes)
	overhead := min(own+slackBytes, bootBytes)
	if in.spec.Checkpoint != "" {
		overhead = restoredBytes
	}
	limit := hostLimits(in.spec, overhead).MemoryBytes
	in.memoryLimit.Store(limit)
	if in.spec.LongLived {
		in.memoryLimit.Add(-sandbox.MemoryReserveBytes)
	}
	return in.cgroup.LowerMemory(limit)
}

func (in *instance) Measure() (sandbox.Measurement, error) {
	usage, err := in.cgroup.Usage()
	if err == nil && usage.OOMKills > 0 && !usage.ReachedLimit {
		err = errors.New("the host ran out of memory and killed the sandbox")
	}
	if in.launcher != nil && in.launcher.socket.HungUp() {
		err = errors.New("the sandbox's launcher died, and took it along")
	}
	measurement := sandbox.Measurement{CPU: usage.CPU, OOMKills: usage.OOMKills}
	// The cgroup's peak counts the cache of a disk, which is not the job's memory.
	if !in.spec.Disk {
		measurement.PeakMemoryBytes = max(usage.PeakMemoryBytes-in.idlePeak.Load(), 0)
	}
	return measurement, err
}

// FreeMemory implements sandbox.MemoryMeter.
func (in *instance) FreeMemory() (int64, error) {
	limit := in.memoryLimit.Load()
	used, err := in.cgroup.MemoryBytes()
	if err == nil && used > limit/2 {
		used, err = in.cgroup.UnreclaimableBytes()
	}
	return limit - used, err
}

// HostCPU implements sandbox.Prioritizer.
func (in *instance) HostCPU() (time.Duration, error) { return in.cgroup.CPUTime() }

// SetBackground implements sandbox.Prioritizer.
func (in *instance) SetBackground(background bool) error {
	return in.cgroup.SetBackground(background, cgroup.WeightHigh)
}
