// Package pull fetches images and snapshots to a worker ahead of their jobs, which take no slot meanwhile.
//
// The dispatcher asks a worker for what queued jobs need, and repeats that at every tick. It releases
// those jobs to the worker once its profile lists the pull as done.
package pull

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"example.com/kiln/internal/sleep"
	"example.com/kiln/jobs"
	"example.com/kiln/sandbox/image/layer"
	"example.com/kiln/store"
)

// Result is what a pull has left on the worker's disk.
type Result interface {
	// Release lets it be evicted. It can be repeated.
	Release()
	// Present says whether all of it is still there.
	Present() bool
}

// ErrNotPulled means that the worker lacks what a job needs after all. The job should go back to the queue.
var ErrNotPulled = errors.New("its worker had to pull its image or snapshot again")

const (
	// A pull that the dispatcher has not asked for in this many ticks is stopped, or no longer kept for its first job.
	unwantedTicks = 20
	// maxPulled bounds the worker's profile. What is no longer listed may still be on disk, and is then quick to pull.
	maxPulled = 256
	// invalidLife is how long an image whose content is at fault is not fetched again.
	invalidLife    = 10 * time.Minute
	maxReasonBytes = 500
)

// Config sets up a puller. Every field is required.
type Config struct {
	Worker string
	// Fetch is one try. See Retry for what its errors lead to.
	Fetch func(ctx context.Context, id store.PullID, progress *Progress) (Result, error)
	// Changed is called when Describe would list other pulls.
	Changed func()
	Tick    time.Duration
	Log     *slog.Logger
}

// Puller has a worker's pulls. It is safe for concurrent use.
type Puller struct {
	Config
	wake chan struct{}

	mu    sync.Mutex
	pulls map[store.PullID]*pull
	began bool
}

type pull struct {
	// wanted is when the dispatcher last asked for it, or a job last used it.
	wanted   time.Time
	progress Progress
	// stop is nil until it starts.
	stop context.CancelFunc
	// ended is zero until it has either a result or a failure.
	ended   time.Time
	result  Result
	failure *Failure
	used    bool
}

// New returns a puller, which does nothing until it is run.
func New(config Config) *Puller {
	return &Puller{Config: config, wake: make(chan struct{}, 1), pulls: map[store.PullID]*pull{}}
}

// Want notes that queued jobs need something here. It does not block.
func (p *Puller) Want(id store.PullID) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.pulls[id] == nil {
		p.pulls[id], p.began = &pull{}, true
		sleep.Wake(p.wake)
	}
	p.pulls[id].wanted = time.Now()
}

// Run starts and stops pulls until ctx ends.
func (p *Puller) Run(ctx context.Context) {
	var pulling sync.WaitGroup
	for sleep.UntilWoken(ctx, p.wake, p.Tick) {
		p.review(ctx, &pulling)
	}
	pulling.Wait()
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, state := range p.pulls {
		state.release()
	}
}

func (s *pull) release() {
	s.used = true
	if s.result != nil {
		s.result.Release()
	}
}

func (p *Puller) review(ctx context.Context, pulling *sync.WaitGroup) {
	p.mu.Lock()
	defer p.mu.Unlock()
	// The most recently wanted come first.
	ids := slices.SortedFunc(maps.Keys(p.pulls), func(a, b store.PullID) int { return p.pulls[b].wanted.Compare(p.pulls[a].wanted) })
	for i, id := range ids {
		state := p.pulls[id]
		unwanted := time.Since(state.wanted) > unwantedTicks*p.Tick
		switch {
		case state.stop == nil:
			ctx, stop := context.WithCancel(ctx)
			state.stop = stop
			pulling.Go(func() { p.fetch(ctx, id, state) })
			p.Changed()
		case state.ended.IsZero() && unwanted, state.used && i >= maxPulled:
			p.forget(id)
		case !state.ended.IsZero() && !state.used && unwanted:
			state.release()
			p.Changed()
		}
	}
}

// forget drops a pull. The caller holds mu.
func (p *Puller) forget(id store.PullID) {
	if state := p.pulls[id]; state != nil && state.stop != nil {
		state.stop()
		state.release()
	}
	delete(p.pulls, id)
	p.Changed()
}

func (p *Puller) fetch(ctx context.Context, id store.PullID, state *pull) {
	var result Result
	began, logged, furthest := time.Now(), false, int64(0)
	err := Retry(ctx, func() (err error) {
		result, err = p.Fetch(ctx, id, &state.progress)
		return err
	}, func(err error) bool {
		reached := state.progress.read().Bytes
		advanced := reached > furthest
		furthest = max(furthest, reached)
		if !logged {
			p.Log.Warn("a pull failed; trying again", "pull", id, "error", err)
		}
		logged = true
		reason := strings.ReplaceAll(err.Error(), "\x00", "")
		state.progress.fail(strings.ToValidUTF8(reason[:min(len(reason), maxReasonBytes)], ""))
		return advanced
	})

	p.mu.Lock()
	defer p.mu.Unlock()
	if err == nil {
		state.result = result
	}
	if ctx.Err() != nil {
		state.release()
		return
	}
	state.ended = time.Now()
	if err != nil {
		state.failure, _ = errors.AsType[*Failure](err)
		p.Log.Warn("a pull has failed for good", "pull", id, "error", err)
	} else {
		p.Log.Info("pulled", "pull", id, "bytes", state.progress.read().Total, "took", time.Since(began).Round(time.Millisecond))
	}
	// Making room for this one may have evicted others.
	for other, earlier := range p.pulls {
		if earlier.used && earlier.result != nil && !earlier.result.Present() {
			p.forget(other)
		}
	}
	p.Changed()
}

// Use calls use with the result of a pull, for a job that was submitted at that time. If use returns ErrNotPulled, or there
// is no such result, the worker stops listing the pull and Use returns that error. It may also return the pull's *Failure.
func (p *Puller) Use(id store.PullID, submitted time.Time, use func(Result) error) error {
	result, err := p.find(id, submitted)
	if err == nil {
		err = use(result)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	switch state := p.pulls[id]; {
	case state == nil || state.ended.IsZero():
	case errors.Is(err, ErrNotPulled):
		p.forget(id)
	case !state.used:
		state.release()
		p.Changed()
	}
	return err
}

func (p *Puller) find(id store.PullID, submitted time.Time) (Result, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	state := p.pulls[id]
	if state == nil || state.ended.IsZero() {
		return nil, ErrNotPulled
	}
	state.wanted = time.Now()
	if state.failure == nil {
		return state.result, nil
	}
	// A job that came after the failure gets a new try, since its tenant may have mended the cause.
	invalid := state.failure.Status == jobs.StatusSetupError && errors.As(state.failure.Cause, new(*layer.InvalidError))
	if submitted.Before(state.ended) || invalid && time.Since(state.ended) < invalidLife {
		return nil, state.failure
	}
	return nil, ErrNotPulled
}

// Describe returns the pulls for the worker's profile.
func (p *Puller) Describe() (pulls store.Pulls) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.began {
		pulls.Puller = p.Worker
	}
	for _, id := range slices.Sorted(maps.Keys(p.pulls)) {
		state := p.pulls[id]
		if state.ended.IsZero() {
			if pulls.Pulling == nil {
				pulls.Pulling = map[store.PullID]store.PullProgress{}
			}
			pulls.Pulling[id] = state.progress.read()
			continue
		}
		pulls.Pulled = append(pulls.Pulled, id)
		if state.failure != nil {
			pulls.Failed = append(pulls.Failed, id)
		}
		if !state.used {
			pulls.Unused = append(pulls.Unused, id)
		}
	}
	return pulls
}
