package agent

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"example.com/kiln/sandbox/wire"
)

// Capabilities returns the names of those that the agent must be started with.
// After the first Hello it keeps only keptCapabilities.
func Capabilities(writable bool) []string {
	names := []string{"CAP_SETUID", "CAP_SETGID", "CAP_KILL", "CAP_SYS_RESOURCE", "CAP_SETPCAP"}
	if writable {
		// An overlay copies files up with the rights of whoever mounted it.
		names = append(names, "CAP_SYS_ADMIN", "CAP_CHOWN", "CAP_DAC_OVERRIDE", "CAP_FOWNER", "CAP_FSETID", "CAP_MKNOD")
	}
	return names
}

// keptCapabilities start the job as its user and kill it. CAP_SYS_RESOURCE
// exempts the agent from the process limit that it hands down.
const keptCapabilities = 1<<unix.CAP_SETUID | 1<<unix.CAP_SETGID | 1<<unix.CAP_KILL | 1<<unix.CAP_SYS_RESOURCE

// Threads is how many threads the agent has under Options.PidsInCgroup.
const Threads = 16

// harden gives up, for the agent and all that it starts, whatever a job must not have.
func harden(hello wire.Hello, options Options) error {
	unix.Umask(0o022)
	if err := mountWritable(hello.Writable, hello.DiskBytes); err != nil {
		return err
	}
	for _, device := range []string{"/dev/fuse", "/dev/net", "/dev/char"} {
		if err := os.RemoveAll(device); err != nil {
			return err
		}
	}
	if err := setLimits(hello, options); err != nil {
		return err
	}
	if err := dropPrivileges(); err != nil {
		return err
	}
	if options.Meter != nil {
		return nil // A guest's kernel has no user namespaces, and its agent needs clone3.
	}
	if err := denyNamespaces(); err != nil {
		return err
	}
	if options.PidsInCgroup {
		return reserveThreads()
	}
	return nil
}

// dropPrivileges changes every thread, since any of them may start a job.
func dropPrivileges() error {
	for capability := uintptr(0); ; capability++ {
		held, err := unix.PrctlRetInt(unix.PR_CAPBSET_READ, capability, 0, 0, 0)
		if err != nil {
			break // Past the last one.
		}
		if held == 0 {
			continue
		}
		if _, _, errno := syscall.AllThreadsSyscall(unix.SYS_PRCTL, unix.PR_CAPBSET_DROP, capability, 0); errno != 0 {
			return os.NewSyscallError("drop bounding capability", errno)
		}
	}

	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var sets [2]unix.CapUserData
	if err := unix.Capget(&header, &sets[0]); err != nil {
		return os.NewSyscallError("capget", err)
	}
	kept := sets[0].Permitted & keptCapabilities
	sets = [2]unix.CapUserData{{Effective: kept, Permitted: kept}}
	if _, _, errno := syscall.AllThreadsSyscall(unix.SYS_CAPSET, uintptr(unsafe.Pointer(&header)), uintptr(unsafe.Pointer(&sets[0])), 0); errno != 0 {
		return os.NewSyscallError("capset", errno)
	}
	if _, _, errno := syscall.AllThreadsSyscall6(unix.SYS_PRCTL, unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0, 0); errno != 0 {
		return os.NewSyscallError("set no_new_privs", errno)
	}
	return nil
}

// denyNamespaces stops the job from making a user namespace, in which it would
// have capabilities again. clone3 hides its flags from a filter, so it is
// reported missing, and libc falls back to clone.
func denyNamespaces() error {
	const (
		load    = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS
		equal   = unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K
		anyBits = unix.BPF_JMP | unix.BPF_JSET | unix.BPF_K
		verdict = unix.BPF_RET | unix.BPF_K

		numberOffset, archOffset, firstArgumentOffset = 0, 4, 16
		x32Bit                                        = 0x40000000
	)
	arch := uint32(unix.AUDIT_ARCH_X86_64)
	if runtime.GOARCH == "arm64" {
		arch = unix.AUDIT_ARCH_AARCH64
	}
	filter := []unix.SockFilter{
		0: {Code: load, K: archOffset},
		1: {Code: equal, K: arch, Jf: 9}, // Else to 11.
		2: {Code: load, K: numberOffset},
		3: {Code: anyBits, K: x32Bit, Jt: 7},        // To 11.
		4: {Code: equal, K: unix.SYS_CLONE3, Jt: 6}, // To 11.
		5: {Code: equal, K: unix.SYS_CLONE, Jt: 1},
		6: {Code: equal, K: unix.SYS_UNSHARE, Jf: 2}, // Else to 9.
		7: {Code: load, K: firstArgumentOffset},
		8: {Code: anyBits, K: unix.CLONE_NEWUSER, Jt: 1},

		9:  {Code: verdict, K: unix.SECCOMP_RET_ALLOW},
		10: {Code: verdict, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)},
		11: {Code: verdict, K: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	failedThread, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC, uintptr(unsafe.Pointer(&program)))
	if errno != 0 || failedThread != 0 {
		return fmt.Errorf("install seccomp filter: thread %d: %w", failedThread, errno)
	}
	return nil
}

// reserveThreads starts threads now, which Go keeps and reuses. If it needed a
// new one while the job held every pid, the agent would crash.
func reserveThreads() error {
	release := make(chan struct{})
	var holders sync.WaitGroup
	defer holders.Wait()
	defer close(release)
	for range 4 * Threads {
		threads, err := os.ReadDir("/proc/self/task")
		if err != nil || len(threads) >= Threads {
			return err
		}
		held := make(chan struct{})
		holders.Go(func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			close(held)
			<-release
		})
		<-held
	}
	return errors.New("could not reserve threads")
}

// asJob runs work with the job's rights over files, so that a link that the job
// planted leads nowhere that the job could not go itself.
func asJob(work func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer setThreadUser(0, 0)
	setThreadUser(wire.JobUID, wire.JobGID)
	return work()
}

// setThreadUser changes only the effective ids, so the job still cannot signal or trace the thread.
func setThreadUser(uid, gid uintptr) {
	const unchanged = ^uintptr(0)
	_, _, groupErr := unix.RawSyscall(unix.SYS_SETRESGID, unchanged, gid, unchanged)
	_, _, userErr := unix.RawSyscall(unix.SYS_SETRESUID, unchanged, uid, unchanged)
	if groupErr != 0 || userErr != 0 {
		panic("cannot change user") // Going on as the wrong user would be worse.
	}
}
