package remote

import (
	"context"
	"errors"
	"fmt"
	"time"

	"example.com/kiln/client"
	"example.com/kiln/cmd/kiln/internal/exit"
	"example.com/kiln/cmd/kiln/internal/term"
	"example.com/kiln/jobs"
)

// RunJob submits one job and waits for its result, showing its live output if show is set. Ctrl-C cancels the job.
func RunJob(ctx context.Context, terminal *term.Terminal, kiln *client.Client, job jobs.Job, show bool) (jobs.Result, error) {
	submitCtx, cancel := SubmitContext(ctx)
	queued, err := kiln.Submit(submitCtx, job)
	cancel()
	if err != nil {
		return queued, err
	}
	var result jobs.Result
	if show {
		result, err = follow(ctx, kiln, queued.ID, terminal.ShowEvent)
	} else {
		terminal.NoteWaiting(queued.Waiting)
		result, err = kiln.Wait(ctx, queued.ID)
	}
	return result, cancelIfInterrupted(ctx, kiln, queued.ID, err)
}

// cancelIfInterrupted cancels a job if err, which it returns, means that nobody waits for it any more.
func cancelIfInterrupted(ctx context.Context, kiln *client.Client, id string, err error) error {
	if err != nil && (ctx.Err() != nil || errors.Is(err, exit.ErrOutputClosed)) {
		ctx, cancel := cleanUpContext(ctx)
		defer cancel()
		if _, err := kiln.Cancel(ctx, id); err != nil {
			return fmt.Errorf("job %s is not cancelled: %w", id, err)
		}
	}
	return err
}

// follow shows a job's output as it comes, and returns its result.
func follow(ctx context.Context, kiln *client.Client, id string, show func(jobs.Event) error) (jobs.Result, error) {
	var result jobs.Result
	for event, err := range kiln.Events(ctx, id) {
		if err != nil {
			return result, err
		}
		if err := show(event); err != nil {
			return result, err
		}
		if event.Result != nil {
			result = *event.Result
		}
	}
	return result, nil
}

// SubmitContext returns a context that ends two seconds after ctx. A submission that Ctrl-C
// interrupts then either returns its id, so that it can be cancelled, or is rolled back.
func SubmitContext(ctx context.Context) (context.Context, context.CancelFunc) {
	late, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(2*time.Second, cancel) })
	return late, func() {
		stop()
		cancel()
	}
}

// cleanUpContext returns a context for undoing work after ctx has ended.
func cleanUpContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
}
