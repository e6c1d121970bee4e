package guest

import (
	"errors"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"example.com/kiln/sandbox/wire"
)

func tuneKernel() error {
	// Linux derives these from the machine's memory, which would make a small VM
	// stricter than the job's own limits. The job's cgroup is the only bound.
	errs := []error{
		unix.Setrlimit(unix.RLIMIT_NPROC, &unix.Rlimit{Cur: unix.RLIM_INFINITY, Max: unix.RLIM_INFINITY}),
		os.NewSyscallError("sethostname", unix.Sethostname([]byte(wire.Hostname))),
	}
	for name, value := range map[string]string{
		"vm/overcommit_memory": "1",
		"kernel/threads-max":   "32768",
		"fs/file-max":          "1048576",
		// As in a container, a job may serve on any loopback port.
		"net/ipv4/ip_unprivileged_port_start": "0",
	} {
		errs = append(errs, os.WriteFile("/proc/sys/"+name, []byte(value), 0))
	}
	return errors.Join(errs...)
}

func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return os.NewSyscallError("socket", err)
	}
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	return os.NewSyscallError("raise loopback", unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request))
}

// denyVsock keeps the job from the one device that leads to the host. The guest
// kernel has a single system call table and no io_uring, so there is no other way to a socket.
func denyVsock() error {
	const (
		load    = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS
		equal   = unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K
		verdict = unix.BPF_RET | unix.BPF_K

		numberOffset, firstArgumentOffset = 0, 16
	)
	filter := []unix.SockFilter{
		{Code: load, K: numberOffset},
		{Code: equal, K: unix.SYS_SOCKET, Jf: 3},
		{Code: load, K: firstArgumentOffset},
		{Code: equal, K: unix.AF_VSOCK, Jf: 1},
		{Code: verdict, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EAFNOSUPPORT)},
		{Code: verdict, K: unix.SECCOMP_RET_ALLOW},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	const everyThread = unix.SECCOMP_FILTER_FLAG_TSYNC | unix.SECCOMP_FILTER_FLAG_TSYNC_ESRCH
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, everyThread, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return os.NewSyscallError("seccomp", errno)
	}
	return nil
}
