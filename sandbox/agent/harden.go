package agent

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"example.com/kiln/internal/thread"
	"example.com/kiln/sandbox/wire"
)

// Threads is how many threads the agent has under Options.PidsInCgroup.
const Threads = 16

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
	if !hello.Root { // With root, su and sudo need set-id bits to work.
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
	if err := dropPrivileges(hello.Root); err != nil {
		return err
	}
	if options.PidsInCgroup {
		return reserveThreads()
	}
	return nil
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

// reserveThreads starts threads now, which Go keeps and reuses. If it needed a
// new one while the job held every pid, the agent would crash.
func reserveThreads() error {
	if err := startThreads(); err != nil {
		return err
	}
	// Go may have started more than were asked for, and each would cost the job a process.
	for {
		threads, err := os.ReadDir("/proc/self/task")
		if err != nil || len(threads) <= Threads {
			return err
		}
		endThread()
	}
}

// endThread returns once one of Go's threads is gone.
func endThread() {
	var id int
	_ = thread.OffMain(func() error {
		runtime.LockOSThread()
		id = unix.Gettid()
		return nil
	})
	for unix.Tgkill(os.Getpid(), id, 0) == nil {
		time.Sleep(100 * time.Microsecond)
	}
}

// startThreads returns once there are at least Threads.
func startThreads() error {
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
