package agent

import (
	"fmt"
	"os"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"example.com/kiln/sandbox/wire"
)

// harden gives up, for the agent and all that it starts, whatever a job must not have.
func harden(hello wire.Hello, options Options) error {
	for _, device := range []string{"/dev/fuse", "/dev/net", "/dev/char"} {
		if err := os.RemoveAll(device); err != nil {
			return err
		}
	}
	if err := setLimits(hello, options); err != nil {
		return err
	}
	// With root, su and sudo need set-id bits to work.
	if set, _ := unix.PrctlRetInt(unix.PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0); set != 1 && !hello.Root {
		if _, _, errno := syscall.AllThreadsSyscall6(unix.SYS_PRCTL, unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0, 0); errno != 0 {
			return os.NewSyscallError("set no_new_privs", errno)
		}
	}
	// A guest's kernel has no user namespaces, and its agent needs clone3.
	if options.Meter == nil {
		if err := denyNamespaces(); err != nil {
			return err
		}
	}
	return dropPrivileges(hello.Root)
}

// mountAll prepares the places that the job can write.
func mountAll(hello wire.Hello) error {
	switch {
	case hello.Layers > 0:
		if err := mountLayers(hello); err != nil {
			return err
		}
	case hello.Disk:
		return prepareDisk()
	}
	return mountWritable(hello)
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
