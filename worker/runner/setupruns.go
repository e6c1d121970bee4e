package runner

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"example.com/kiln/jobs"
	"example.com/kiln/worker/runner/setupcache"
)

const (
	// quickSetup is how long after its start another job's set-up is worth waiting for while occupying a slot.
	quickSetup = time.Second
	// failureLife is how long a failure is shared, as a multiple of the time that the set-up took to fail.
	failureLife = 10
	// maxSetupFailures bounds the failures that are remembered, each with its output.
	maxSetupFailures = 64
)

// SetupPendingError means that another job is running the set-up that this one needs.
// The job has run nothing, and should be tried again once that set-up has ended.
type SetupPendingError struct {
	// ID is what the other job gave to its Task.SetupBegan.
	ID string
}

func (*SetupPendingError) Error() string { return "another job was running its set-up" }

// setupRuns makes jobs that have the same cached set-up and limits share one run of it, whether that works or fails.
// A job with other limits runs it for itself, so that no job waits for longer than its own limits allow.
type setupRuns struct {
	mu       sync.Mutex
	running  map[string]*setupRun
	failures *simplelru.LRU[string, *setupFailure]
}

type setupRun struct {
	began time.Time
	ended chan struct{}
}

// setupFailure records how the last run of a set-up failed.
type setupFailure struct {
	fault          jobFault
	output, denial string
	truncated      bool
	at, expires    time.Time
	// maybeTransient says that the network may have caused the failure, so one more job tries before it is shared.
	maybeTransient bool
}

func newSetupRuns() *setupRuns {
	failures, _ := simplelru.NewLRU[string, *setupFailure](maxSetupFailures, nil) // The size is positive.
	return &setupRuns{running: map[string]*setupRun{}, failures: failures}
}

// begin returns a recent failure of the set-up, if the job was submitted before it, or else the run that is
// under way. If it returns neither, the caller must run the set-up and then call end.
func (r *setupRuns) begin(id string, submitted time.Time) (*setupFailure, *setupRun) {
	r.mu.Lock()
	defer r.mu.Unlock()
	failure, failed := r.failures.Get(id)
	if failed && !failure.maybeTransient && submitted.Before(failure.at) && time.Now().Before(failure.expires) {
		return failure, nil
	}
	if other := r.running[id]; other != nil {
		return nil, other
	}
	r.running[id] = &setupRun{began: time.Now(), ended: make(chan struct{})}
	return nil, nil
}

// end wakes the jobs that wait for a run. failure is nil unless the set-up itself failed.
func (r *setupRuns) end(id string, failure *setupFailure) {
	r.mu.Lock()
	defer r.mu.Unlock()
	run := r.running[id]
	delete(r.running, id)
	close(run.ended)
	if failure == nil {
		r.failures.Remove(id)
		return
	}
	failure.at = time.Now()
	failure.expires = failure.at.Add(failureLife * max(failure.at.Sub(run.began), quickSetup))
	if earlier, failed := r.failures.Get(id); failed && run.began.Before(earlier.expires) {
		failure.maybeTransient = false
	}
	r.failures.Add(id, failure)
}

// cachedSetup returns the cache's entry for key, and whether it was there. It makes the entry if no other job is doing so.
func (s *stage) cachedSetup(ctx context.Context, key string, source setupcache.Source) (*setupcache.Entry, bool, error) {
	if s.config.Setups == nil {
		return s.config.Setups.Get(ctx, key, source)
	}
	limits := s.job.Limits
	sum := sha256.Sum256(fmt.Appendln(nil, key, s.spec.MemoryBytes, s.spec.CPUs, s.spec.Pids, s.spec.DiskBytes, limits.SetupSeconds))
	id := fmt.Sprintf("%x", sum[:16])
	submitted := s.task.Submitted
	if submitted.IsZero() {
		submitted = time.Now()
	}
	for {
		if entry := s.config.Setups.Open(key); entry != nil {
			return entry, true, nil
		}
		failure, other := s.setups.begin(id, submitted)
		switch {
		case failure != nil:
			outcome := &s.attempt.run.Outcome
			outcome.SetupOutput, outcome.Truncated, s.denial = s.secrets.maskText(failure.output), failure.truncated, failure.denial
			return nil, false, endWith(failure.fault.status, "%s Another job ran this set-up while this one waited, so it was not run again.", failure.fault.message)
		case other == nil:
			return s.runSharedSetup(ctx, id, key, source)
		}
		if err := s.awaitSetup(ctx, id, other); err != nil {
			return nil, false, err
		}
	}
}

func (s *stage) runSharedSetup(ctx context.Context, id, key string, source setupcache.Source) (*setupcache.Entry, bool, error) {
	if s.task.SetupBegan != nil {
		ended := s.task.SetupBegan(id)
		defer ended()
	}
	var failure *setupFailure
	defer func() { s.setups.end(id, failure) }()

	began := time.Now()
	entry, cached, err := s.config.Setups.Get(ctx, key, source)
	if fault, failed := errors.AsType[*jobFault](err); failed && ctx.Err() == nil {
		outcome := &s.attempt.run.Outcome
		timedOut := time.Since(began) >= s.job.Limits.SetupSeconds.Duration()
		failure = &setupFailure{
			fault: *fault, output: outcome.SetupOutput, truncated: outcome.Truncated, denial: s.denial,
			maybeTransient: s.job.Setup.Network != nil && fault.status == jobs.StatusSetupError && !timedOut,
		}
	}
	return entry, cached, err
}

// awaitSetup waits for another job's run to end. If the job can be queued again, it gives up once that run is older than quickSetup.
func (s *stage) awaitSetup(ctx context.Context, id string, other *setupRun) error {
	var slow <-chan time.Time
	if s.task.SetupBegan != nil {
		slow = time.After(time.Until(other.began.Add(quickSetup)))
	}
	select {
	case <-other.ended:
		return nil
	case <-slow:
		return &SetupPendingError{ID: id}
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
