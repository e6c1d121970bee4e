package worker

import (
	"context"
	"sync"
	"time"

	"example.com/kiln/jobs/queue/leader"
	"example.com/kiln/jobs/queue/notify"
	"example.com/kiln/store"
	"example.com/kiln/store/announce"
)

const (
	// termTicks is how long a silent leader keeps the others from taking over.
	termTicks = 3
	// Retention looks for work once in purgeTicks, and rests between its steps.
	purgeTicks = 60
	purgeRest  = 20 * time.Millisecond
)

// standForLeader leads whenever nobody else does.
func (w *Worker) standForLeader(ctx context.Context) {
	vacancy, stop := w.Bus.WakeOn(notify.Vacancy)
	defer stop()
	elected := func() bool {
		call, cancel := context.WithTimeout(ctx, termTicks*w.tick)
		defer cancel()
		won, err := leader.Elect(call, w.Redis, w.id, termTicks*w.tick)
		w.redis.note(ctx, err)
		return won
	}
	for more := true; more; more = wait(ctx, vacancy, w.tick) {
		if w.postgres.failing.Load() || !elected() {
			continue
		}
		if err := w.lead(ctx, elected); err != nil && ctx.Err() == nil && !w.postgres.failing.Load() {
			w.Log.Warn("cannot dispatch; standing down as leader", "error", err)
		}
		call, cancel := context.WithTimeout(context.WithoutCancel(ctx), w.tick)
		w.redis.note(ctx, leader.Resign(call, w.Redis, w.id))
		cancel()
		w.Bus.Publish(notify.Vacancy)
		// The fault may be this worker's own, so the others get the first chance.
		wait(ctx, nil, w.tick)
	}
}

func (w *Worker) lead(ctx context.Context, stillLeader func() bool) error {
	var chores sync.WaitGroup
	defer chores.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	chores.Go(func() {
		for more := true; more; more = wait(ctx, nil, w.tick) {
			if w.leases.steady(w.Lease) {
				w.postgres.note(ctx, w.reconcile(ctx))
			}
		}
	})
	chores.Go(func() { w.purge(ctx) })
	return w.dispatch(ctx, stillLeader)
}

// reconcile takes back the jobs whose lease has run out.
func (w *Worker) reconcile(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	expired, err := w.Store.Expired(ctx, w.Lease)
	if err != nil || len(expired) == 0 {
		return err
	}
	w.Log.Warn("taking back jobs whose worker is silent", "jobs", len(expired))
	defer w.Bus.Publish(notify.Backlog)
	for _, hold := range expired {
		ended, err := w.Store.Requeue(ctx, w.id, store.FailedAttempt{Lease: hold, Reason: "its worker was lost"})
		// One job that the database refuses must not keep the others from being taken back.
		if isPermanent(err) {
			w.Log.Error("cannot take a job back", "job", hold.JobID, "error", err)
		} else if err != nil {
			return err
		}
		announce.Finished(w.Bus, ended)
	}
	return nil
}

func (w *Worker) purge(ctx context.Context) {
	for rest := w.tick; wait(ctx, nil, rest); {
		call, cancel := context.WithTimeout(ctx, maxCallTimeout)
		purged, err := w.Store.Purge(call, w.Retention)
		if cancel(); err != nil && ctx.Err() == nil {
			w.Log.Warn("cannot delete what is past retention", "error", err)
		}
		if rest = purgeTicks * w.tick; purged > 0 && err == nil {
			rest = purgeRest
		}
	}
}
