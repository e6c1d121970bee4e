package eval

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
	"example.com/kiln/jobs"
)

// A run keeps a few batches open at once, so that one slow sample idles no worker.
const openBatches = 4

// watchInterval is how often a run asks whether its batches are stuck.
const watchInterval = 3 * time.Second

// Server is where a run goes.
type Server struct {
	Client *client.Client
	// Hasty, if set, is a client of the same server that tries nothing twice.
	// With it, a run learns at once of a cap on queued jobs, and fits its batches to it.
	Hasty *client.Client
}

// Progress is told how a run goes.
type Progress struct {
	// Done gets the number of samples that are done.
	Done func(count int)
	// Waiting gets the reason why a batch cannot start yet, when that is not just its turn.
	Waiting func(reason string)
}

// Run runs the samples that the journal has no score for. If it stops early, it
// cancels its jobs, and a later run with the same journal takes up the rest.
func (p *Plan) Run(ctx context.Context, server Server, journal *Journal, progress Progress) error {
	r := &run{Plan: p, kiln: server.Client, hasty: server.Hasty, journal: journal, progress: progress, byKey: map[string]*sample{}, open: map[string]bool{}}
	for _, s := range p.samples {
		r.byKey[s.key] = s
	}
	watching, stop := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() { r.watch(watching) })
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

type run struct {
	*Plan
	kiln, hasty *client.Client
	journal     *Journal
	progress    Progress
	byKey       map[string]*sample

	mutex sync.Mutex
	done  int
	// told is the last reason to wait that was passed on.
	told string
	// open holds the batches that may have jobs left.
	open map[string]bool
}

// label is a job's metadata.
type label struct {
	Sample string `json:"sample"`
}

// resume takes the scores in the journal, and those that its batches have come to since.
func (r *run) resume(ctx context.Context) error {
	for _, s := range r.samples {
		if s.outcome == nil && r.journal != nil {
			s.outcome = r.journal.outcomes[s.key]
		}
		if s.outcome != nil {
			r.done++
		}
	}
	r.progress.Done(r.done)
	if r.journal == nil {
		return nil
	}
	for _, id := range r.journal.batches {
		err := r.follow(ctx, id, func(o *outcome) bool { return o.scored() })
		// The batch may have been on another server, or be past its retention.
		if problem := new(jobs.Problem); err != nil && (!errors.As(err, &problem) || problem.Status != http.StatusNotFound) {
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
	room := make(chan struct{}, openBatches)
	group.Go(func() error {
		for most := batchSamples; len(rest) > 0; {
			select {
			case room <- struct{}{}:
			case <-ctx.Done():
				return context.Cause(ctx)
			}
			batch, err := r.submit(ctx, rest[:min(len(rest), most)])
			if err != nil {
				return err
			}
			rest, most = rest[batch.Total:], min(2*batch.Total, batchSamples)
			group.Go(func() error {
				defer func() { <-room }()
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
		if o := newOutcome(item.Result); final(o) {
			if err := r.record(l.Sample, o); err != nil {
				return err
			}
		}
	}
	r.setOpen(id, false)
	return nil
}

func (r *run) record(key string, o *outcome) error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	s := r.byKey[key]
	if s == nil || s.outcome != nil {
		return nil
	}
	s.outcome = o
	r.done++
	r.progress.Done(r.done)
	if !o.scored() {
		return nil
	}
	return r.journal.append(entry{Sample: key, Outcome: o})
}

func (r *run) setOpen(id string, open bool) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.open[id] = open; !open {
		delete(r.open, id)
	}
}

func (r *run) openIDs() []string {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return slices.Collect(maps.Keys(r.open))
}

// watch passes on why batches wait, until ctx ends.
func (r *run) watch(ctx context.Context) {
	for sleep(ctx, watchInterval) == nil {
		reason := ""
		for _, id := range r.openIDs() {
			if batch, err := r.kiln.Batch(ctx, id); err == nil {
				reason = cmp.Or(reason, batch.Waiting)
			}
		}
		r.tell(reason)
	}
}

func (r *run) tell(reason string) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if reason != "" && reason != r.told {
		r.told = reason
		r.progress.Waiting(reason)
	}
}

func sleep(ctx context.Context, pause time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(pause):
	}
	return context.Cause(ctx)
}

// cancelOpen does its best: a job that runs on is only wasted work, and its result is found on resuming.
func (r *run) cancelOpen(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	for _, id := range r.openIDs() {
		_, _ = r.kiln.CancelBatch(ctx, id)
	}
}
