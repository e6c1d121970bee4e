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
	var result jobs.Result
	if show {
		result, err = t.follow(ctx, kiln, queued.ID)
	} else {
		t.noteWaiting(queued.Waiting)
		result, err = kiln.Wait(ctx, queued.ID)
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

// follow shows a job's output as it comes, and returns its result.
func (t *terminal) follow(ctx context.Context, kiln *client.Client, id string) (result jobs.Result, err error) {
	for event, err := range kiln.Events(ctx, id) {
		if err == nil {
			err = t.showEvent(event)
		}
		if err != nil {
			return result, err
		}
		if event.Result != nil {
			result = *event.Result
		}
	}
	return result, nil
}

// showEvent passes a job's output on to the stream that it was written to.
func (t *terminal) showEvent(event jobs.Event) error {
	switch event.Type {
	case jobs.EventStdout:
		return t.output(t.harmless(t.stdout, event.Bytes()))
	case jobs.EventStderr:
		_, _ = t.write(t.stderr, t.harmless(t.stderr, event.Bytes()))
	case jobs.EventRestart:
		t.notef("kiln: that attempt came to no result; the job's output starts again")
	case jobs.EventState:
		t.noteWaiting(event.Result.Waiting)
	case jobs.EventDone:
		_, _ = t.write(t.stderr, t.harmless(t.stderr, []byte(event.Result.CompileOutput)))
	}
	return nil
}

// noteWaiting says why queued work cannot start, if there is a reason.
func (t *terminal) noteWaiting(reason string) {
	if reason != "" {
		t.notef("Waiting: %s", printable(reason))
	}
}
