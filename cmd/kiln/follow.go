package main

import (
	"context"
	"errors"
	"fmt"

	"example.com/kiln/client"
	"example.com/kiln/jobs"
)

// runJob submits one job and waits for it, passing its output on if show is set. Ctrl-C cancels it.
func (t *terminal) runJob(ctx context.Context, kiln *client.Client, job jobs.Job, show bool) (jobs.Result, error) {
	submitCtx, cancel := withGrace(ctx)
	queued, err := kiln.Submit(submitCtx, job)
	cancel()
	if err != nil {
		return queued, err
	}
	if queued.Waiting != "" {
		t.notef("Waiting: %s", printable(queued.Waiting))
	}
	result, err := kiln.Wait(ctx, queued.ID)
	if err == nil && show {
		err = t.output(result.StdoutBytes())
		_, _ = t.stderr.Write(result.StderrBytes())
	}
	if err != nil && (ctx.Err() != nil || errors.Is(err, errOutputClosed)) {
		ctx, cancel := forCleanUp(ctx)
		defer cancel()
		if _, err := kiln.Cancel(ctx, queued.ID); err != nil {
			return result, fmt.Errorf("job %s is not cancelled: %w", queued.ID, err)
		}
	}
	return result, err
}
