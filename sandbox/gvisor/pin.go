package gvisor

import (
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"example.com/kiln/sandbox"
)

// Each system call of a job is a switch to the sentry and back. If the two run on different cores, each switch wakes
// a sleeping core, which costs several times more than the call. So a sandbox that may use only one core's time
// anyway is kept on one core while it runs a command.

const (
	// coreLocks is a file in the state directory. A lock on its byte n is a claim on core n, so that
	// no two sandboxes of this host are pinned to one core, and the claims of a dead worker lapse.
	coreLocks = "cores.lock"
	// pinDelay spares a short command the cost of moving the sandbox's threads twice.
	pinDelay = 20 * time.Millisecond
)

func wantsPinning(spec sandbox.Spec) bool {
	return spec.Workload == sandbox.WorkloadTools && spec.CPUs <= 1
}

// Pin implements sandbox.Pinner. Any failure leaves the sandbox unpinned, which is only slower.
func (in *instance) Pin() (unpin func()) {
	if !wantsPinning(in.spec) {
		return func() {}
	}
	pinned := make(chan func(), 1)
	timer := time.AfterFunc(pinDelay, func() { pinned <- in.pinNow() })
	return func() {
		if !timer.Stop() {
			undo := <-pinned
			undo()
		}
	}
}

func (in *instance) pinNow() (unpin func()) {
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return func() {}
	}
	locks, err := os.OpenFile(filepath.Join(in.backend.config.StateDir, coreLocks), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return func() {}
	}
	core, claimed := claimCore(locks, &allowed)
	if !claimed {
		_ = locks.Close()
		return func() {}
	}
	var one unix.CPUSet
	one.Set(core)
	in.setAffinity(&one)
	return func() {
		in.setAffinity(&allowed)
		_ = locks.Close()
	}
}

// claimCore locks the first of the allowed cores that is free, until locks is closed.
func claimCore(locks *os.File, allowed *unix.CPUSet) (core int, claimed bool) {
	for left := allowed.Count(); left > 0; core++ {
		if !allowed.IsSet(core) {
			continue
		}
		err := unix.FcntlFlock(locks.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK, Start: int64(core), Len: 1})
		if err == nil {
			return core, true
		}
		left--
	}
	return 0, false
}

// setAffinity moves every thread of the sandbox. A new thread inherits its parent's cores, so a
// further pass is needed only for those that were started during the last.
func (in *instance) setAffinity(cores *unix.CPUSet) {
	const maxPasses = 4
	moved := map[int]bool{}
	for range maxPasses {
		before := len(moved)
		threads, _ := in.cgroup.Threads() // A sandbox that has ended has none.
		for _, thread := range threads {
			if !moved[thread] {
				moved[thread] = true
				_ = unix.SchedSetaffinity(thread, cores) // It may have ended.
			}
		}
		if len(moved) == before {
			return
		}
	}
}
