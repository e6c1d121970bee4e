package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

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

func localTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Local().Format(time.DateTime)
}

type statusCommand struct {
	verb
	wait  bool
	limit int
}

func newStatusCommand(term *terminal) *cobra.Command {
	c := &statusCommand{verb: verb{term: term}}
	cmd := c.command(&cobra.Command{
		Use:     "status [ID]",
		Short:   "Show a batch or a job, or list the newest batches",
		Example: "  kiln status\n  kiln status --wait --json $batch",
		Args:    cobra.MaximumNArgs(1),
	}, c.run)
	cmd.Flags().BoolVar(&c.wait, "wait", false, "wait until it is done")
	cmd.Flags().IntVar(&c.limit, "limit", 20, "how many batches to list")
	return cmd
}

func (c *statusCommand) run(ctx context.Context, kiln *client.Client, args []string) error {
	if len(args) == 0 {
		return c.list(ctx, kiln)
	}
	found, err := lookUp(ctx, kiln, args[0])
	if err == nil && c.wait {
		err = found.wait(ctx, kiln)
	}
	if err != nil {
		return err
	}
	return c.show(found)
}

func (c *statusCommand) list(ctx context.Context, kiln *client.Client) error {
	list := c.term.newListing(c.json, "BATCH", "NAME", "CREATED", "STATE", "DONE", "VERDICTS")
	for b, err := range kiln.Batches(ctx) {
		if err != nil {
			return err
		}
		if list.count >= c.limit {
			break
		}
		if err := list.add(b, b.ID, shorten(b.Name, 32), localTime(b.CreatedAt), string(b.State),
			fmt.Sprintf("%d/%d", b.Done, b.Total), verdictCounts(b.Verdicts)); err != nil {
			return err
		}
	}
	return list.finish()
}

func newCancelCommand(term *terminal) *cobra.Command {
	v := &verb{term: term}
	return v.command(&cobra.Command{
		Use:     "cancel ID",
		Short:   "Cancel a batch or a job",
		Long:    "Cancel a batch or a job. Jobs that are done keep their results.",
		Example: "  kiln cancel $batch",
		Args:    cobra.ExactArgs(1),
	}, func(ctx context.Context, kiln *client.Client, args []string) error {
		found, err := lookUp(ctx, kiln, args[0])
		switch {
		case err != nil:
		case found.batch != nil:
			*found.batch, err = kiln.CancelBatch(ctx, found.batch.ID)
		default:
			*found.job, err = kiln.Cancel(ctx, found.job.ID)
		}
		if err != nil {
			return err
		}
		return v.show(found)
	})
}
