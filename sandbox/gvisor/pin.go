package gvisor

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"time"

	"golang.org/x/sys/unix"

	"example.com/kiln/sandbox"
)

// Each system call of a job is a switch to the sentry and back. If the two run on different cores, each switch wakes
// a sleeping core, which costs several times more than the call. So a sandbox that may use only one core's time
// anyway is kept on one core while it runs a command.

// pinDelay spares a short command the cost of moving the sandbox's threads twice.
const pinDelay = 20 * time.Millisecond

func wantsPinning(spec sandbox.Spec) bool {
	return spec.Workload == sandbox.WorkloadTools && spec.CPUs <= 1
}

// Pin implements sandbox.Pinner. Any failure leaves the sandbox unpinned, which is only slower.
func (in *instance) Pin() (unpin func()) {
	if !wantsPinning(in.spec) {
		return func() {}
	}
	return in.pinSoon()
}

// PinForLife implements sandbox.Pinner. Tools are left to Pin.
func (in *instance) PinForLife() {
	if in.spec.Workload == sandbox.WorkloadSnippet && in.spec.CPUs <= 1 {
		in.unpin = in.pinSoon()
	}
}

func (in *instance) pinSoon() (unpin func()) {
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
	core, claim := claimCore(in.backend.config.StateDir, &allowed)
	if claim == nil {
		return func() {}
	}
	var one unix.CPUSet
	one.Set(core)
	in.setAffinity(&one)
	return func() {
		in.setAffinity(&allowed)
		_ = claim.Close()
	}
}

// claimCore claims the first allowed core that no worker with this state directory has claimed, or returns nil.
// A claim is a name among the abstract sockets, so it leaves no file, and lapses when its worker dies.
func claimCore(stateDir string, allowed *unix.CPUSet) (core int, claim io.Closer) {
	for left := allowed.Count(); left > 0; core++ {
		if !allowed.IsSet(core) {
			continue
		}
		name := fmt.Sprintf("@kiln-core-%.8x-%d", sha256.Sum256([]byte(stateDir)), core)
		socket, err := net.ListenUnixgram("unixgram", &net.UnixAddr{Name: name})
		if err == nil {
			return core, socket
		}
		left--
	}
	return 0, nil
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
