package agent

import (
	"maps"
	"os"
	"slices"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// capabilitySet maps the names of capabilities to their numbers.
type capabilitySet map[string]int

var (
	// agentCapabilities start the job as its user and kill it. CAP_SYS_RESOURCE
	// exempts the agent from the process limit that it hands down.
	agentCapabilities = capabilitySet{
		"CAP_SETUID": unix.CAP_SETUID, "CAP_SETGID": unix.CAP_SETGID, "CAP_KILL": unix.CAP_KILL, "CAP_SYS_RESOURCE": unix.CAP_SYS_RESOURCE,
	}
	// rootCapabilities are all that a job's root has. They are enough to install packages and
	// manage users, but not to mount, make a device, trace the agent or lift a limit.
	rootCapabilities = capabilitySet{
		"CAP_SETUID": unix.CAP_SETUID, "CAP_SETGID": unix.CAP_SETGID, "CAP_KILL": unix.CAP_KILL,
		"CAP_CHOWN": unix.CAP_CHOWN, "CAP_DAC_OVERRIDE": unix.CAP_DAC_OVERRIDE, "CAP_FOWNER": unix.CAP_FOWNER,
		"CAP_FSETID": unix.CAP_FSETID, "CAP_SETFCAP": unix.CAP_SETFCAP, "CAP_SYS_CHROOT": unix.CAP_SYS_CHROOT,
		"CAP_NET_BIND_SERVICE": unix.CAP_NET_BIND_SERVICE, "CAP_AUDIT_WRITE": unix.CAP_AUDIT_WRITE,
	}
)

func (c capabilitySet) mask() (mask uint32) {
	for _, number := range c {
		mask |= 1 << number
	}
	return mask
}

// Capabilities returns the names of those that the agent must be started with.
// After the first Hello it keeps only agentCapabilities, and with root, rootCapabilities.
func Capabilities(writable, root bool) []string {
	names := append(slices.Collect(maps.Keys(agentCapabilities)), "CAP_SETPCAP")
	if writable {
		// An overlay copies files up with the rights of whoever mounted it.
		names = append(names, "CAP_SYS_ADMIN", "CAP_CHOWN", "CAP_DAC_OVERRIDE", "CAP_FOWNER", "CAP_FSETID", "CAP_MKNOD")
	}
	if root {
		// Without no_new_privs, installing a seccomp filter takes CAP_SYS_ADMIN.
		names = slices.AppendSeq(append(names, "CAP_SYS_ADMIN"), maps.Keys(rootCapabilities))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// dropPrivileges changes every thread, since any of them may start a job. A process that
// runs as root gets the bounding set when it executes a program, and so does a set-id program.
func dropPrivileges(root bool) error {
	var forJobs uint32
	if root {
		forJobs = rootCapabilities.mask()
	}
	if err := limitBoundingSet(forJobs); err != nil {
		return err
	}

	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var sets [2]unix.CapUserData
	if err := unix.Capget(&header, &sets[0]); err != nil {
		return os.NewSyscallError("capget", err)
	}
	kept := sets[0].Permitted & (agentCapabilities.mask() | forJobs)
	sets = [2]unix.CapUserData{{Effective: kept, Permitted: kept}}
	if _, _, errno := syscall.AllThreadsSyscall(unix.SYS_CAPSET, uintptr(unsafe.Pointer(&header)), uintptr(unsafe.Pointer(&sets[0])), 0); errno != 0 {
		return os.NewSyscallError("capset", errno)
	}
	return nil
}

func limitBoundingSet(kept uint32) error {
	for capability := uintptr(0); ; capability++ {
		present, err := unix.PrctlRetInt(unix.PR_CAPBSET_READ, capability, 0, 0, 0)
		if err != nil {
			return nil // Past the last one.
		}
		if present == 0 || uint64(kept)&(1<<capability) != 0 {
			continue
		}
		if _, _, errno := syscall.AllThreadsSyscall(unix.SYS_PRCTL, unix.PR_CAPBSET_DROP, capability, 0); errno != 0 {
			return os.NewSyscallError("drop bounding capability", errno)
		}
	}
}
