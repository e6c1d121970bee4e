package eval

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/sync/errgroup"

	"example.com/kiln/client"
	"example.com/kiln/jobs"
)

// A run keeps a few batches open at once, so that one slow sample idles no worker.
const (
	batchSamples = 1000
	batchBytes   = 16 << 20
	openBatches  = 4
)

// Progress is told how a run goes.
type Progress struct {
	// Done gets the number of samples that are done.
	Done func(count int)
	// Waiting gets the reason why a batch cannot start yet, when that is not just its turn.
	Waiting func(reason string)
}

// Run runs the samples that the journal has no score for. If it stops early, it
// cancels its jobs, and a later run with the same journal takes up the rest.
func (p *Plan) Run(ctx context.Context, kiln *client.Client, journal *Journal, progress Progress) error {
	r := &run{Plan: p, kiln: kiln, journal: journal, progress: progress, byKey: map[string]*sample{}, open: map[string]bool{}}
	for _, s := range p.samples {
		r.byKey[s.key] = s
	}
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
	kiln     *client.Client
	journal  *Journal
	progress Progress
	byKey    map[string]*sample

	mutex sync.Mutex
	done  int
	// open holds the batches that may have jobs left.
	open map[string]bool
}

// label is a job's metadata.
type label struct {
	Sample string `json:"sample"`
}

// resume takes the scores in the journal, and those that its batches have come to since.
func (r *run) resume(ctx context.Context) error {
	if r.journal == nil {
		return nil
	}
	for _, s := range r.samples {
		if s.outcome = r.journal.outcomes[s.key]; s.outcome != nil {
			r.done++
		}
	}
	r.progress.Done(r.done)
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
		for samples, batch := range r.batches(rest) {
			select {
			case room <- struct{}{}:
			case <-ctx.Done():
				return context.Cause(ctx)
			}
			id, err := r.submit(ctx, samples, batch)
			if err != nil {
				return err
			}
			group.Go(func() error {
				defer func() { <-room }()
				return r.follow(ctx, id, func(*outcome) bool { return true })
			})
		}
		return nil
	})
	return group.Wait()
}

// batches yields the samples in parts, each with its jobs.
func (r *run) batches(samples []*sample) iter.Seq2[[]*sample, jobs.Batch] {
	return func(yield func([]*sample, jobs.Batch) bool) {
		for len(samples) > 0 {
			batch, count := jobs.Batch{Name: "eval"}, 0
			for size := 0; count < min(len(samples), batchSamples) && size < batchBytes; count++ {
				job := r.job(samples[count])
				job.Metadata, _ = json.Marshal(label{samples[count].key}) // A key is ASCII.
				batch.Jobs, size = append(batch.Jobs, job), size+len(job.Code.Data)
			}
			if !yield(samples[:count], batch) {
				return
			}
			samples = samples[count:]
		}
	}
}

func (r *run) submit(ctx context.Context, samples []*sample, batch jobs.Batch) (string, error) {
	stored := map[*problem]bool{}
	for _, s := range samples {
		if !stored[s.problem] {
			if err := r.upload(ctx, s.problem.tests); err != nil {
				return "", fmt.Errorf("uploading the tests of %.80q: %w", s.problem.id, err)
			}
			stored[s.problem] = true
		}
	}
	status, err := r.kiln.SubmitBatch(ctx, batch)
	if err != nil {
		return "", fmt.Errorf("submitting the samples from line %d on: %w", samples[0].line, err)
	}
	r.setOpen(status.ID, true)
	if status.Waiting != "" {
		r.progress.Waiting(status.Waiting)
	}
	return status.ID, r.journal.append(entry{Batch: status.ID})
}

func (r *run) upload(ctx context.Context, tests spooled) error {
	if has, err := r.kiln.HasBlob(ctx, tests.digest); has || err != nil {
		return err
	}
	data, err := r.tests.get(tests)
	if err == nil {
		_, err = r.kiln.PutBlob(ctx, data)
	}
	return err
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
	r.open[id] = open
}

// cancelOpen does its best: a job that runs on is only wasted work, and its result is found on resuming.
func (r *run) cancelOpen(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	for id, open := range r.open {
		if open {
			_, _ = r.kiln.CancelBatch(ctx, id)
		}
	}
}
