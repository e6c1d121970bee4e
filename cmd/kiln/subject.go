package main

import (
	"context"
	"fmt"
	"slices"

	"example.com/kiln/client"
	"example.com/kiln/jobs"
)

// subject is the batch or the job that an id names.
type subject struct {
	batch *jobs.BatchStatus
	job   *jobs.Result
}

func lookUp(ctx context.Context, kiln *client.Client, id string) (subject, error) {
	batch, err := kiln.Batch(ctx, id)
	if !isNotFound(err) {
		return subject{batch: &batch}, err
	}
	job, err := kiln.Job(ctx, id)
	if isNotFound(err) {
		err = badInput(fmt.Errorf("there is no batch or job %q; `kiln status` lists the batches", id))
	}
	return subject{job: &job}, err
}

func (s subject) wait(ctx context.Context, kiln *client.Client) (err error) {
	if s.batch != nil {
		*s.batch, err = kiln.WaitBatch(ctx, s.batch.ID)
	} else {
		*s.job, err = kiln.Wait(ctx, s.job.ID)
	}
	return err
}

func (v *verb) show(s subject) error {
	switch {
	case v.json && s.batch != nil:
		return v.term.printJSON(s.batch)
	case v.json:
		return v.term.printJSON(s.job)
	}
	return v.term.printTable(slices.DeleteFunc(s.facts(), func(row []string) bool { return row[1] == "" }))
}

func (s subject) facts() [][]string {
	if b := s.batch; b != nil {
		return [][]string{
			{"batch", b.ID}, {"name", b.Name}, {"state", string(b.State)}, {"waiting", b.Waiting},
			{"done", fmt.Sprintf("%d of %d", b.Done, b.Total)},
			{"statuses", statusCounts(b.Statuses)}, {"verdicts", verdictCounts(b.Verdicts)},
			{"usage", fmt.Sprintf("%d ms wall, %d ms CPU", b.Usage.WallMS, b.Usage.CPUMS)},
			{"created", localTime(b.CreatedAt)}, {"finished", localTime(b.FinishedAt)},
		}
	}
	j, usage := s.job, ""
	if j.State == jobs.StateDone {
		usage = fmt.Sprintf("%d ms wall, %d ms CPU, %d MiB", j.Usage.WallMS, j.Usage.CPUMS, j.Usage.PeakMemoryBytes>>20)
	}
	return [][]string{
		{"job", j.ID}, {"batch", j.BatchID}, {"name", j.Name}, {"state", string(j.State)}, {"waiting", j.Waiting},
		{"status", string(j.Status)}, {"verdict", string(j.Verdict)}, {"message", j.Message}, {"usage", usage},
		{"backend", j.Backend}, {"worker", j.Worker}, {"created", localTime(j.CreatedAt)}, {"finished", localTime(j.FinishedAt)},
	}
}
