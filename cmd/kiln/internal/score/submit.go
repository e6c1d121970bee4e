package score

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"

	"example.com/kiln/client"
	"example.com/kiln/internal/sleep"
	"example.com/kiln/jobs"
)

// The most that goes in one batch.
const (
	batchSamples = 1000
	batchBytes   = 16 << 20
)

// submit makes a batch of as many of the first samples as fit, and at least one.
func (r *run) submit(ctx context.Context, samples []*sample) (jobs.BatchStatus, error) {
	batch, stored := jobs.Batch{Name: "eval: " + r.set}, map[*problem]bool{}
	for size := 0; len(batch.Jobs) < len(samples) && size < batchBytes; {
		s := samples[len(batch.Jobs)]
		if !stored[s.problem] {
			if err := r.upload(ctx, s.problem); err != nil {
				return jobs.BatchStatus{}, fmt.Errorf("uploading the tests of %.80q: %w", s.problem.ID, err)
			}
			stored[s.problem] = true
		}
		_, prepared, err := r.prepare(s)
		if err != nil {
			return jobs.BatchStatus{}, err
		}
		job := prepared.Job
		job.Metadata, _ = json.Marshal(label{s.key}) // A key is ASCII.
		batch.Jobs, size = append(batch.Jobs, job), size+s.size
	}
	status, err := r.submitWhatFits(ctx, batch)
	if err != nil {
		return status, fmt.Errorf("submitting the samples from %s on: %w", samples[0].at, err)
	}
	r.setOpen(status.ID, true)
	err = r.journal.append(entry{Batch: status.ID})
	r.noteWaiting(status.Waiting)
	return status, err
}

// submitWhatFits halves a batch until the tenant's queue can take it, and waits if the queue cannot take even one job.
func (r *run) submitWhatFits(ctx context.Context, batch jobs.Batch) (jobs.BatchStatus, error) {
	if r.noRetry == nil {
		return r.kiln.SubmitBatch(ctx, batch)
	}
	for {
		key := client.WithIdempotencyKey(rand.Text())
		status, err := r.noRetry.SubmitBatch(ctx, batch, key)
		switch problem, refused := errors.AsType[*jobs.Problem](err); {
		case err == nil:
			return status, nil
		case !refused || problem.Status != http.StatusTooManyRequests:
			return r.kiln.SubmitBatch(ctx, batch, key)
		case len(batch.Jobs) > 1:
			batch.Jobs = batch.Jobs[:len(batch.Jobs)/2]
		default:
			r.noteWaiting("the tenant has as many jobs queued as it may")
			if !sleep.For(ctx, time.Second) {
				return status, context.Cause(ctx)
			}
		}
	}
}

func (r *run) upload(ctx context.Context, problem *problem) error {
	for _, blob := range problem.blobs {
		data, err := r.kept.get(blob)
		if err != nil {
			return err
		}
		has, err := r.kiln.HasBlob(ctx, jobs.Digest(data))
		if err == nil && !has {
			_, err = r.kiln.PutBlob(ctx, data)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
