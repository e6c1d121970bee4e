package docker

import (
	"errors"
	"fmt"
	"math"
	"os"
	"slices"

	"github.com/docker/docker/api/types/container"
	"golang.org/x/sys/unix"

	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/agent"
	"example.com/kiln/sandbox/cgroup"
	"example.com/kiln/sandbox/docker/apparmor"
	"example.com/kiln/sandbox/wire"
)

const (
	// gVisorThreads allows for gVisor's own threads on the host: reaching the limit would crash it.
	gVisorThreads = 512

	cpuPeriodMicros = 100_000
)

// idleMemory is what a container holds before its job starts.
func (r runtime) idleMemory() int64 {
	if r.gVisor {
		return 14 << 20
	}
	return 3 << 20
}

// limits returns those of the container's cgroup.
func (r runtime) limits(spec sandbox.Spec) cgroup.Limits {
	limits := cgroup.Limits{
		// What is not the job's grows as the job works, and page tables grow with its memory.
		MemoryBytes: spec.MemoryBytes + 2*r.idleMemory() + 3<<20 + spec.MemoryBytes/128,
		CPUs:        float64(cpuQuota(spec.CPUs)) / cpuPeriodMicros,
		Pids:        spec.Pids + agent.Threads,
	}
	if r.gVisor {
		// The agent holds the job to spec.Pids inside.
		limits.Pids = 4*spec.Pids + gVisorThreads
	}
	return limits
}

// cpuQuota is in whole percents of a CPU. Docker's systemd cgroup driver rounds any other
// quota up, and the limit that is read back would then not be the one that was asked for.
func cpuQuota(cpus float64) int64 { return int64(math.Round(cpus*100)) * (cpuPeriodMicros / 100) }

// ulimits returns the limits within which the agent sets the job's. A daemon may lack the right to
// raise the limit on open files, so that is no higher than this process has on the same host.
func ulimits(spec sandbox.Spec) ([]*container.Ulimit, error) {
	var own unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &own); err != nil {
		return nil, os.NewSyscallError("getrlimit", err)
	}
	const unlimited = -1
	return []*container.Ulimit{
		{Name: "nofile", Soft: agent.OpenFiles, Hard: int64(min(max(own.Max, agent.OpenFiles), agent.MaxOpenFiles))},
		{Name: "stack", Soft: spec.StackBytes(), Hard: unlimited},
		{Name: "msgqueue", Soft: agent.MessageQueueBytes, Hard: agent.MessageQueueBytes},
	}, nil
}

// containerConfig describes the agent's process. The job's gets nothing of it.
func (r runtime) containerConfig(image, owner string) *container.Config {
	command := []string{wire.AgentPath}
	if !r.gVisor {
		// RLIMIT_NPROC would count the job's user across the whole host.
		command = append(command, "-pids-in-cgroup")
	}
	return &container.Config{
		Image:      image,
		Entrypoint: command,
		User:       "0:0",
		Hostname:   wire.Hostname,
		Labels:     map[string]string{ownerLabel: owner},
		// When this process dies, stdin closes and the agent exits.
		OpenStdin: true, StdinOnce: true,
		AttachStdin: true, AttachStdout: true, AttachStderr: true,
	}
}

// hostConfig holds every limit and every hardening, whatever the daemon's defaults are.
func (r runtime) hostConfig(spec sandbox.Spec) (*container.HostConfig, error) {
	// To Docker, zero is no limit.
	if spec.MemoryBytes <= 0 || spec.Pids <= 0 || spec.DiskBytes <= 0 || cpuQuota(spec.CPUs) <= 0 {
		return nil, fmt.Errorf("memory (%d), CPUs (%g), pids (%d) and disk (%d) all need a limit", spec.MemoryBytes, spec.CPUs, spec.Pids, spec.DiskBytes)
	}
	if spec.Checkpoint != "" {
		return nil, sandbox.ErrIncompatibleCheckpoint
	}
	// Root would be the host's own, and Docker can bound a container's disk only on a few file systems.
	if spec.Root || spec.Disk {
		return nil, errors.New("the docker backend offers neither root nor a disk")
	}
	writable := len(spec.Writable) > 0
	security, err := r.securityOptions(writable)
	if err != nil {
		return nil, err
	}
	capabilities := agent.Capabilities(writable, false)
	if !r.gVisor {
		capabilities = slices.DeleteFunc(capabilities, func(name string) bool { return name == "CAP_SYS_RESOURCE" })
	}
	ulimits, err := ulimits(spec)
	if err != nil {
		return nil, err
	}
	limits := r.limits(spec)
	host := &container.HostConfig{
		Runtime:        r.name,
		Init:           new(false),
		ReadonlyRootfs: true,
		Tmpfs:          scratchMounts(spec.DiskBytes),
		CapDrop:        []string{"ALL"},
		CapAdd:         capabilities,
		SecurityOpt:    security,
		IpcMode:        container.IPCModePrivate,
		CgroupnsMode:   container.CgroupnsModePrivate,
		LogConfig:      container.LogConfig{Type: "none"},

		// Docker writes /etc/hosts and /etc/resolv.conf, and would copy the host's name servers.
		NetworkMode: "none",
		ExtraHosts:  []string{wire.Hostname + ":127.0.0.1"},
		DNS:         []string{"127.0.0.1"},
		DNSSearch:   []string{"."},

		Resources: container.Resources{
			Memory:     limits.MemoryBytes,
			MemorySwap: limits.MemoryBytes,
			CPUPeriod:  cpuPeriodMicros,
			CPUQuota:   cpuQuota(spec.CPUs),
			PidsLimit:  new(int64(limits.Pids)),
			Ulimits:    ulimits,
		},
	}
	if spec.GPUs > 0 {
		host.DeviceRequests = []container.DeviceRequest{{Count: spec.GPUs, Capabilities: [][]string{{"gpu"}}}}
	}
	return host, nil
}

func (r runtime) securityOptions(writable bool) ([]string, error) {
	filter, profile := sandboxSeccomp, apparmor.Sandbox
	if writable {
		filter, profile = writableSeccomp, apparmor.WritableSandbox
	}
	seccomp, err := filter()
	if err != nil {
		return nil, fmt.Errorf("make seccomp profile: %w", err)
	}
	options := []string{"no-new-privileges", "seccomp=" + seccomp}
	if r.appArmor {
		options = append(options, "apparmor="+profile)
	}
	return options, nil
}

func scratchMounts(diskBytes int64) map[string]string {
	const options = "rw,exec,nosuid,nodev,size=%d,mode=%s,uid=%d,gid=%d"
	mounts := map[string]string{wire.SupportDir: fmt.Sprintf(options, wire.SupportBytes, "0755", 0, 0)}
	mounts["/dev/mqueue"] = "ro,size=4k,mode=555" // Docker's would be one more place to write.
	for _, dir := range wire.ScratchDirs {
		mounts[dir] = fmt.Sprintf(options, diskBytes, wire.ScratchMode(dir), wire.JobUID, wire.JobGID)
	}
	return mounts
}
