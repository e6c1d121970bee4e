package container

import (
	"fmt"
	"os"
	"slices"
	"sync"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/agent"
	"example.com/kiln/sandbox/seccomp"
	"example.com/kiln/sandbox/wire"
)

// A container's ids are these on the host. Neither systemd nor useradd hands out ids in this range.
const firstHostID, idCount = 0x7100_0000, 1 << 16

var seccompProfile = sync.OnceValues(func() (*specs.LinuxSeccomp, error) { return seccomp.Profile() })

// maskedPaths would tell a job about the host, and readOnlyPaths would let the container's root change the kernel.
var (
	maskedPaths = []string{
		"/proc/acpi", "/proc/asound", "/proc/interrupts", "/proc/kcore", "/proc/keys", "/proc/latency_stats", "/proc/sched_debug", "/proc/scsi",
		"/proc/timer_list", "/sys/firmware", "/sys/devices/virtual/powercap",
	}
	readOnlyPaths = []string{"/proc/bus", "/proc/fs", "/proc/irq", "/proc/sys", "/proc/sysrq-trigger"}
)

// ociSpec describes a container to crun. It has no limits, since crun is started in the container's cgroup.
func ociSpec(spec sandbox.Spec, root string) (*specs.Spec, error) {
	filter, err := seccompProfile()
	if err != nil {
		return nil, fmt.Errorf("make seccomp profile: %w", err)
	}
	// The hard limit on open files may be one that root cannot raise.
	var files unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &files); err != nil {
		return nil, os.NewSyscallError("getrlimit", err)
	}
	capabilities := slices.DeleteFunc(agent.Capabilities(false, false), func(name string) bool { return name == "CAP_SYS_RESOURCE" })
	ids := []specs.LinuxIDMapping{{HostID: firstHostID, Size: idCount}}
	linux := &specs.Linux{UIDMappings: ids, GIDMappings: ids, Seccomp: filter, MaskedPaths: maskedPaths, ReadonlyPaths: readOnlyPaths}
	// The agent answers for names on port 53 of the container's own loopback.
	linux.Sysctl = map[string]string{"net.ipv4.ip_unprivileged_port_start": "0"}
	for _, kind := range []specs.LinuxNamespaceType{
		specs.UserNamespace, specs.MountNamespace, specs.PIDNamespace, specs.NetworkNamespace, specs.IPCNamespace, specs.UTSNamespace, specs.CgroupNamespace,
	} {
		linux.Namespaces = append(linux.Namespaces, specs.LinuxNamespace{Type: kind})
	}
	return &specs.Spec{
		Version:  "1.0.2", // Debian's crun refuses later ones.
		Hostname: wire.Hostname,
		Root:     &specs.Root{Path: root},
		Mounts:   mounts(spec.DiskBytes),
		Linux:    linux,
		Process: &specs.Process{
			Args:            []string{wire.AgentPath, "-pids-in-cgroup", "-mounted"},
			Env:             []string{"HOME=/", "GOMAXPROCS=1"},
			Cwd:             "/",
			NoNewPrivileges: true,
			Capabilities:    &specs.LinuxCapabilities{Bounding: capabilities, Effective: capabilities, Permitted: capabilities},
			// The agent sets the job's limits within these.
			Rlimits: []specs.POSIXRlimit{
				{Type: "RLIMIT_NOFILE", Soft: agent.OpenFiles, Hard: min(max(files.Max, agent.OpenFiles), agent.MaxOpenFiles)},
				{Type: "RLIMIT_STACK", Soft: uint64(spec.StackBytes()), Hard: unix.RLIM_INFINITY},
				{Type: "RLIMIT_CORE"},
				{Type: "RLIMIT_MSGQUEUE", Soft: agent.MessageQueueBytes, Hard: agent.MessageQueueBytes},
			},
			// If the host itself runs out of memory, containers go before the worker and the database.
			OOMScoreAdj: new(1000),
		},
	}, nil
}

func mounts(diskBytes int64) []specs.Mount {
	system := func(dir, kind string, options ...string) specs.Mount {
		return specs.Mount{Destination: dir, Type: kind, Source: kind, Options: append(options, "nosuid")}
	}
	mounts := []specs.Mount{
		system("/proc", "proc", "noexec", "nodev"),
		system("/sys", "sysfs", "noexec", "nodev", "ro"),
		system("/dev", "tmpfs", "noexec", "mode=0755", "size=64k"),
		system("/dev/pts", "devpts", "noexec", "newinstance", "ptmxmode=0666", "mode=0620"),
		system(wire.SupportDir, "tmpfs", "nodev", "mode=0755", fmt.Sprint("size=", wire.SupportBytes)),
		readOnlyBind(privatePath(agentDir), wire.AgentDir),
	}
	for _, dir := range wire.ScratchDirs {
		mode := "mode=" + wire.ScratchMode(dir)
		mounts = append(mounts, system(dir, "tmpfs", "nodev", mode, fmt.Sprint("size=", diskBytes), fmt.Sprint("uid=", wire.JobUID), fmt.Sprint("gid=", wire.JobGID)))
	}
	return mounts
}

func readOnlyBind(source, destination string) specs.Mount {
	return specs.Mount{Destination: destination, Type: "bind", Source: source, Options: []string{"bind", "ro", "nosuid", "nodev"}}
}
