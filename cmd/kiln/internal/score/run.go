package score

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/sync/errgroup"

	"example.com/kiln/client"
	"example.com/kiln/cmd/kiln/internal/term"
	"example.com/kiln/internal/sleep"
	"example.com/kiln/jobs"
)

// openBatches is how many batches a run keeps open at once, so that one slow sample leaves no worker idle.
const openBatches = 4

// watchInterval is how often a run asks whether its batches are stuck.
const watchInterval = 3 * time.Second

// run submits a plan's samples and records their outcomes.
type run struct {
	*plan
	kiln *client.Client
	// noRetry, if set, is a client of the same server that tries each request only once.
	// With it, a run learns at once of a cap on queued jobs, and fits its batches to it.
	noRetry *client.Client
	journal *journal
	term    *term.Terminal
	bar     term.Progress
	byKey   map[string]*sample
	// set names the batches.
	set string

	mutex sync.Mutex
	done  int
	// lastReason is the last reason for waiting that was shown.
	lastReason string
	// open is the set of batches that may have jobs left.
	open map[string]bool
}

// runAll runs the samples that the journal has no score for. If it stops early, it
// cancels its jobs, and a later run with the same journal does the rest.
func (r *run) runAll(ctx context.Context) error {
	r.byKey, r.open, r.set = map[string]*sample{}, map[string]bool{}, r.setName()
	for _, s := range r.samples {
		r.byKey[s.key] = s
	}
	watchCtx, stop := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() { r.watch(watchCtx) })
	defer watcher.Wait()
	defer stop()

	err := r.resume(ctx)
	if err == nil {
		err = r.runRest(ctx)
	}
	if err != nil {
		r.cancelOpen(ctx)
	}
	return err
}

// label is a job's metadata.
type label struct {
	Sample string `json:"sample"`
}

// resume takes the scores in the journal, and those that its batches have produced since.
func (r *run) resume(ctx context.Context) error {
	for _, s := range r.samples {
		if s.outcome == nil && r.journal != nil {
			s.outcome = r.journal.outcomes[s.key]
		}
		if s.outcome != nil {
			r.done++
		}
	}
	r.bar.Set(r.done, "")
	if r.journal == nil {
		return nil
	}
	for _, id := range r.journal.batches {
		err := r.follow(ctx, id, func(o *outcome) bool { return o.scored() })
		// The batch may have been on another server, or be past its retention.
		if problem, ok := errors.AsType[*jobs.Problem](err); ok && problem.Status == http.StatusNotFound {
			continue
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *run) runRest(ctx context.Context) error {
	var rest []*sample
	for _, s := range r.samples {
		if s.outcome == nil {
			rest = append(rest, s)
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	inFlight := make(chan struct{}, openBatches)
	group.Go(func() error {
		most := batchSamples
		for len(rest) > 0 {
			select {
			case inFlight <- struct{}{}:
			case <-ctx.Done():
				return context.Cause(ctx)
			}
			batch, err := r.submit(ctx, rest[:min(len(rest), most)])
			if err != nil {
				return err
			}
			rest, most = rest[batch.Total:], min(2*batch.Total, batchSamples)
			group.Go(func() error {
				defer func() { <-inFlight }()
				return r.follow(ctx, batch.ID, func(*outcome) bool { return true })
			})
		}
		return nil
	})
	return group.Wait()
}

// follow records those outcomes of a batch that are final, as they come.
func (r *run) follow(ctx context.Context, id string, final func(*outcome) bool) error {
	r.setOpen(id, true)
	for item, err := range r.kiln.ResultsAsFinished(ctx, id, "") {
		if err != nil {
			return err
		}
		var l label
		if err := json.Unmarshal(item.Result.Metadata, &l); err != nil {
			return fmt.Errorf("job %s has lost its metadata: %w", item.Result.ID, err)
		}
		s := r.byKey[l.Sample]
		if s == nil {
			continue // It has changed since an earlier run.
		}
		if o := r.outcomeOf(s, &item.Result); final(o) {
			if err := r.record(s, o); err != nil {
				return err
			}
		}
	}
	r.setOpen(id, false)
	return nil
}

func (r *run) record(s *sample, o *outcome) error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if s.outcome != nil {
		return nil
	}
	s.outcome = o
	r.done++
	r.bar.Set(r.done, "")
	if !o.scored() {
		return nil
	}
	return r.journal.append(entry{Sample: s.key, Outcome: o})
}

func (r *run) setOpen(id string, open bool) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if open {
		r.open[id] = true
	} else {
		delete(r.open, id)
	}
}

func (r *run) openIDs() []string {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return slices.Collect(maps.Keys(r.open))
}

// watch shows why batches wait, until ctx ends.
func (r *run) watch(ctx context.Context) {
	for sleep.For(ctx, watchInterval) {
		reason := ""
		for _, id := range r.openIDs() {
			if batch, err := r.kiln.Batch(ctx, id); err == nil {
				reason = cmp.Or(reason, batch.Waiting)
			}
		}
		r.noteWaiting(reason)
	}
}

func (r *run) noteWaiting(reason string) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if reason != "" && reason != r.lastReason {
		r.lastReason = reason
		r.term.NoteWaiting(reason)
	}
}

// cancelOpen cancels the open batches, and ignores failures: a job that keeps running only wastes
// work, and a resumed run finds its result.
func (r *run) cancelOpen(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	for _, id := range r.openIDs() {
		_, _ = r.kiln.CancelBatch(ctx, id)
	}
}
