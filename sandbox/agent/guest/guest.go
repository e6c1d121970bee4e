// Package guest makes the agent the init of a microVM. It does there what a
// container runtime does elsewhere: the mounts, the devices and the job's cgroup.
//
// All that is the same for every job is done before the host speaks, so that a
// snapshot holds it. The rest is done on the Hello.
package guest

import (
	"errors"
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"example.com/kiln/sandbox/agent"
	"example.com/kiln/sandbox/wire"
)

// Flag is the argument with which the kernel starts the agent.
const Flag = "-guest"

// Run prepares the machine and serves the host. When it returns, init exits and the machine ends.
func Run() error {
	var root unix.Statfs_t
	if err := unix.Statfs("/", &root); err != nil || os.Getpid() != 1 || root.Type != unix.RAMFS_MAGIC && root.Type != unix.TMPFS_MAGIC {
		return errors.New(Flag + " is only for the init of a microVM")
	}
	if err := mount("devtmpfs", "/dev", 0, ""); err != nil {
		return err
	}
	listener, err := listen()
	if err != nil {
		return fmt.Errorf("listen for the host: %w", err)
	}
	job, unprepared := prepare()
	stream, err := awaitHost(listener, unprepared)
	if err != nil {
		return errors.Join(unprepared, err)
	}

	greeted := false
	return agent.Serve(stream, agent.Options{Meter: job, Greet: func(hello wire.Hello) error {
		if greeted {
			return errors.New("a guest is greeted once: it has given up the right to reseed itself")
		}
		greeted = true
		return errors.Join(reseed(hello.Seed), setClock(hello), mountScratch(hello), job.limit(hello))
	}})
}

func prepare() (*jobGroup, error) {
	for _, step := range []func() error{switchRoot, mountKernelDirs, makeDevices, tuneKernel, raiseLoopback, denyVsock} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	return newJobGroup()
}

// reseed makes this guest's random numbers differ from those of other clones of its
// snapshot. VMGenID does so too, but possibly only after the job has started.
func reseed(seed []byte) error {
	var request struct { // The kernel's rand_pool_info.
		bits, bytes int32
		data        [64]byte
	}
	const leastBytes = 32
	request.bytes = int32(copy(request.data[:], seed))
	if request.bytes < leastBytes {
		return errors.New("the seed is too short")
	}
	request.bits = 8 * request.bytes

	device, err := unix.Open("/dev/urandom", unix.O_WRONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return os.NewSyscallError("open /dev/urandom", err)
	}
	defer unix.Close(device)
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(device), unix.RNDADDENTROPY, uintptr(unsafe.Pointer(&request))); errno != 0 {
		return os.NewSyscallError("add entropy", errno)
	}
	return os.NewSyscallError("reseed", unix.IoctlSetInt(device, unix.RNDRESEEDCRNG, 0))
}

func setClock(hello wire.Hello) error {
	now := unix.NsecToTimespec(hello.Now.UnixNano())
	return os.NewSyscallError("set clock", unix.ClockSettime(unix.CLOCK_REALTIME, &now))
}
