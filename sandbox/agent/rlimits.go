package agent

import (
	"errors"
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"example.com/kiln/sandbox/wire"
)

// A process starts with a limit of OpenFiles, and may raise it to MaxOpenFiles.
const (
	OpenFiles    = 8192
	MaxOpenFiles = 1 << 20
)

// setLimits sets the resource limits that the job inherits. The job may raise
// those that cost it only memory, which has a limit of its own.
func setLimits(hello wire.Hello, options Options) error {
	limits := map[int]syscall.Rlimit{
		unix.RLIMIT_STACK:  {Cur: uint64(hello.StackBytes), Max: unix.RLIM_INFINITY},
		unix.RLIMIT_NOFILE: {Cur: OpenFiles, Max: MaxOpenFiles},
		unix.RLIMIT_CORE:   {Cur: 0, Max: unix.RLIM_INFINITY},
	}
	switch {
	case options.PidsInCgroup:
		// The kernel is the host's, and may hand a core dump to a program there.
		limits[unix.RLIMIT_CORE] = syscall.Rlimit{}
	case options.Meter == nil:
		// gVisor counts the main process against the user that forked it: the agent.
		processes := uint64(hello.Pids - 1)
		if hello.Root {
			// It counts each user apart, and the agent's threads as root's.
			threads, err := os.ReadDir("/proc/self/task")
			if err != nil {
				return err
			}
			processes += uint64(len(threads))
		}
		limits[unix.RLIMIT_NPROC] = syscall.Rlimit{Cur: processes, Max: processes}
	}
	for resource, limit := range limits {
		if err := setLimit(resource, limit); err != nil {
			return fmt.Errorf("set resource limit %d to %d: %w", resource, limit.Cur, err)
		}
	}
	return nil
}

// setLimit keeps the hard limit that the agent has if it may not raise it, as in a container.
func setLimit(resource int, limit syscall.Rlimit) error {
	// Package syscall also stops Go from restoring the old file limit in children.
	err := syscall.Setrlimit(resource, &limit)
	if errors.Is(err, unix.EPERM) {
		return setSoftLimit(resource, limit.Cur)
	}
	return err
}

func setSoftLimit(resource int, soft uint64) error {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(resource, &limit); err != nil {
		return err
	}
	limit.Cur = soft
	return syscall.Setrlimit(resource, &limit)
}
