// Package thread runs work that changes the operating system's thread that it is on.
package thread

import (
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// OffMain runs work locked to a thread other than the first, which stands for the whole process in /proc and in
// a memory cgroup. If work calls runtime.LockOSThread once more, the thread ends with it.
func OffMain(work func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		if unix.Gettid() == os.Getpid() {
			done <- OffMain(work)
		} else {
			done <- work()
		}
	}()
	return <-done
}
