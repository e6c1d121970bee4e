package agent

import (
	"errors"
	"os"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"example.com/kiln/internal/thread"
)

// Threads is how many of the cgroup's pids are the agent's under Options.PidsInCgroup.
const Threads = 16

// reserveThreads leaves the agent with exactly Threads, which Go keeps and reuses. If Go
// needed a new one while the job held every pid, the agent would crash.
func reserveThreads() error {
	if err := startThreads(); err != nil {
		return err
	}
	// Go may have started more than were asked for, and each would cost the job a process.
	for {
		count, err := countThreads()
		if err != nil || count <= Threads {
			return err
		}
		endThread()
	}
}

func countThreads() (int, error) {
	var status unix.Stat_t
	err := unix.Stat("/proc/self/task", &status)
	// A directory has two links, and one more for each subdirectory.
	return int(status.Nlink) - 2, os.NewSyscallError("stat", err)
}

// startThreads returns once there are at least Threads.
func startThreads() error {
	release := make(chan struct{})
	var holders sync.WaitGroup
	defer holders.Wait()
	defer close(release)
	for range 4 * Threads {
		count, err := countThreads()
		if err != nil || count >= Threads {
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
