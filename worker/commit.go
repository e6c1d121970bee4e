package worker

import (
	"context"

	"example.com/kiln/jobs"
	"example.com/kiln/store"
	"example.com/kiln/store/announce"
)

// isPermanent says whether persist gave up on a call because it can never work, and not because its context ended.
func isPermanent(err error) bool { return err != nil && !store.IsTransient(err) }

// claimAll returns nil for each job that is no longer to be had. One that cannot be claimed does not take the others with it.
func (w *Worker) claimAll(ctx context.Context, asks []store.ClaimRequest) []*store.Claim {
	won := map[string]*store.Claim{}
	err := w.persist(ctx, func(ctx context.Context) error {
		claims, err := w.Store.Claim(ctx, w.id, w.Lease, asks)
		for i := range claims {
			won[claims[i].JobID] = &claims[i]
		}
		return err
	})
	switch {
	case isPermanent(err) && len(asks) > 1:
		for i, ask := range asks {
			won[ask.JobID] = w.claimAll(ctx, asks[i:i+1])[0]
		}
	case isPermanent(err):
		w.Log.Error("cannot claim a job", "job", asks[0].JobID, "error", err)
		w.failUnclaimed(ctx, asks[0].JobID, err)
	case err != nil:
		w.Log.Error("cannot claim jobs", "error", err)
	}
	replies := make([]*store.Claim, len(asks))
	for i, ask := range asks {
		replies[i] = won[ask.JobID]
	}
	return replies
}

// failUnclaimed counts a refused claim as an attempt. The job would otherwise keep its place in the window for ever.
func (w *Worker) failUnclaimed(ctx context.Context, job string, refusal error) {
	var holds []store.Lease
	err := w.persist(ctx, func(ctx context.Context) (err error) {
		holds, err = w.Store.Unclaimed(ctx, job)
		return err
	})
	if err != nil {
		w.Log.Error("cannot count a refused claim", "job", job, "error", err)
	}
	for _, hold := range holds {
		w.requeue(ctx, store.FailedAttempt{Lease: hold, Reason: "it could not be claimed: " + refusal.Error()})
	}
}

// requeue gives a job back. If the database refuses the attempt's events, it does so without them.
func (w *Worker) requeue(ctx context.Context, setback store.FailedAttempt) {
	call := func(ctx context.Context) error {
		ended, err := w.Store.Requeue(ctx, w.id, setback)
		announce.Finished(w.Bus, ended)
		return err
	}
	err := w.persist(ctx, call)
	if isPermanent(err) && len(setback.Events) > 0 {
		setback.Events = nil
		err = w.persist(ctx, call)
	}
	if err != nil {
		w.Log.Error("cannot give a job back; the leader will try again", "job", setback.JobID, "error", err)
	}
}

// recordAll holds results through an outage. One that the database refuses does not take the others with it.
func (w *Worker) recordAll(ctx context.Context, endings []store.Completion) []struct{} {
	finish := func(endings ...store.Completion) error {
		return w.persist(ctx, func(ctx context.Context) error {
			ended, err := w.Store.Finish(ctx, w.id, endings)
			announce.Finished(w.Bus, ended)
			return err
		})
	}
	err := finish(endings...)
	switch {
	case isPermanent(err) && len(endings) > 1:
		for i := range endings {
			w.recordAll(ctx, endings[i:i+1])
		}
		err = nil
	case isPermanent(err):
		err = finish(unstorable(endings[0], err))
	}
	if err != nil {
		w.Log.Error("cannot store results; their jobs will run again", "jobs", len(endings), "error", err)
	}
	return make([]struct{}, len(endings))
}

// unstorable returns what to store in place of an ending that the database refuses.
func unstorable(ending store.Completion, refusal error) store.Completion {
	refused := jobs.Execution{Status: jobs.StatusInfraError, Message: "kiln could not store the result: " + refusal.Error()}
	return store.Completion{Lease: ending.Lease, Outcome: jobs.Outcome{Execution: refused}}
}

func endingBytes(ending store.Completion) int {
	size := len(ending.Outcome.Stdout) + len(ending.Outcome.Stderr) + len(ending.Outcome.CompileOutput)
	for _, c := range ending.Outcome.Cases {
		size += len(c.Stdout) + len(c.Stderr) + len(c.Returned)
	}
	for _, data := range ending.Artifacts {
		size += len(data)
	}
	return size
}
