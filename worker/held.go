package worker

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"example.com/kiln/jobs"
	"example.com/kiln/jobs/queue/notify"
	"example.com/kiln/jobs/queue/output"
	"example.com/kiln/store"
	"example.com/kiln/store/announce"
	"example.com/kiln/worker/runner"
)

// hold runs a held sandbox, whose steps come from Postgres. To cancel it is to close it, which is its proper end.
func (w *Worker) hold(ctx context.Context, life phases, claim *store.Claim, task runner.Task) (runner.Run, error) {
	w.Bus.Publish(notify.Opened, claim.JobID)
	stepped := make(chan struct{}, 1)
	defer w.Bus.Listen(notify.Stepped, func(ids []string) {
		if len(ids) == 0 || slices.Contains(ids, claim.JobID) {
			ring(stepped)
		}
	})()
	task.NextStep = func(idle context.Context) (runner.Step, error) {
		for more := true; more; more = wait(idle, stepped, w.tick) {
			// The end of the idle time must not cut this short, and strand a step that it has started.
			var step store.Step
			err := w.persist(ctx, func(ctx context.Context) (err error) {
				step, err = w.Store.NextStep(ctx, w.id, claim.Lease)
				return err
			})
			if !errors.Is(err, store.ErrNotFound) {
				if err != nil {
					return runner.Step{}, err
				}
				return w.startStep(life, claim, step)
			}
		}
		return runner.Step{}, context.Cause(idle)
	}
	run, err := w.Runner.Run(ctx, task)
	if err != nil && errors.Is(context.Cause(ctx), errCancelled) {
		run.Outcome.Status, run.Outcome.Message, err = jobs.StatusOK, "The sandbox was closed.", nil
	}
	return run, err
}

func (w *Worker) startStep(life phases, claim *store.Claim, step store.Step) (runner.Step, error) {
	task, err := w.taskOf(claim, step.Job)
	if err != nil {
		return runner.Step{}, err
	}
	var endFeed func()
	task.Follow, endFeed = w.feeds.start(life.recording, output.Attempt{JobID: step.ID, Worker: w.id, Number: 1}, task.Job.Output)
	return runner.Step{Task: task, Finish: func(run runner.Run, failure error) error {
		endFeed()
		outcome := &run.Outcome
		outcome.Usage.QueueMS = step.Queued.Milliseconds()
		switch {
		case errors.Is(failure, errCancelled):
			outcome.Status, outcome.Message, outcome.Verdict = jobs.StatusCancelled, "The sandbox was closed during this step.", ""
		case failure != nil:
			outcome.Status, outcome.Message, outcome.Verdict = jobs.StatusInfraError, fmt.Sprintf("kiln could not finish this step: %s.", failure), ""
		}
		return w.finishStep(life.recording, store.Completion{Lease: store.Lease{JobID: step.ID}, Outcome: *outcome, Artifacts: run.Artifacts, Events: run.Events})
	}}, nil
}

func (w *Worker) finishStep(ctx context.Context, ending store.Completion) error {
	finish := func(ctx context.Context) error { return w.Store.FinishStep(ctx, w.id, ending) }
	err := w.persist(ctx, finish)
	if isPermanent(err) {
		ending = unstorable(ending, err)
		err = w.persist(ctx, finish)
	}
	announce.Finished(w.Bus, []store.FinishedJob{{JobID: ending.JobID}})
	return err
}

// endStrandedSteps sees to the steps whose sandbox has ended while no caller waited for them.
func (w *Worker) endStrandedSteps(ctx context.Context) {
	for wait(ctx, nil, w.Lease) {
		call, cancel := context.WithTimeout(ctx, callTimeout)
		ended, _ := w.Store.EndStrandedSteps(call) // The heartbeat reports an outage.
		cancel()
		announce.Finished(w.Bus, ended)
	}
}
