package worker

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"example.com/kiln/store"
)

// These and errStopping are the causes with which an attempt's context ends early.
var (
	errCancelled = errors.New("the job was cancelled")
	errLeaseLost = errors.New("the job's lease was lost")
)

// leases tracks the worker's attempts: the leases to renew, and how to interrupt the attempt that has each.
type leases struct {
	// wakeHeartbeat asks for a heartbeat at once, whose answer says which jobs were cancelled.
	wakeHeartbeat func()

	mu sync.Mutex
	// jobs has the id of each job with an attempt here, from before its claim until its result is stored.
	jobs       map[string]bool
	interrupts map[store.Lease]context.CancelCauseFunc
	// cancels counts the notifications that some job was cancelled.
	cancels int
}

func newLeases(wakeHeartbeat func()) *leases {
	return &leases{wakeHeartbeat: wakeHeartbeat, jobs: map[string]bool{}, interrupts: map[store.Lease]context.CancelCauseFunc{}}
}

// begin notes an attempt that is about to claim a job. It returns false if the job has an attempt here already.
// Otherwise the caller must pass cancels to add once it has the claim, and call end in any case.
func (l *leases) begin(job string) (cancels int, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	ok = !l.jobs[job]
	l.jobs[job] = true
	return l.cancels, ok
}

// add has the heartbeat renew a lease from now on.
func (l *leases) add(lease store.Lease, interrupt context.CancelCauseFunc, cancels int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.interrupts[lease] = interrupt
	// A cancel that came since begin may be for this job, and no heartbeat has asked about it.
	if l.cancels != cancels {
		l.wakeHeartbeat()
	}
}

// end forgets an attempt.
func (l *leases) end(lease store.Lease) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.jobs, lease.JobID)
	delete(l.interrupts, lease)
}

// noteCancel handles a notification that some job, on any worker, was cancelled.
func (l *leases) noteCancel() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cancels++
	if len(l.interrupts) > 0 {
		l.wakeHeartbeat()
	}
}

func (l *leases) all() []store.Lease {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Collect(maps.Keys(l.interrupts))
}

// interruptEnded interrupts each attempt whose lease a heartbeat found lost, or whose job it found cancelled.
// sent is what the heartbeat tried to renew, and renewed is the answer of store.Heartbeat.
func (l *leases) interruptEnded(sent []store.Lease, renewed map[store.Lease]bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, lease := range sent {
		interrupt := l.interrupts[lease]
		cancelled, valid := renewed[lease]
		switch {
		case interrupt == nil: // The attempt has finished meanwhile.
		case !valid:
			interrupt(errLeaseLost)
		case cancelled:
			interrupt(errCancelled)
		}
	}
}
