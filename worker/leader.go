package worker

import (
	"context"
	"sync"

	"example.com/kiln/jobs/queue/leader"
	"example.com/kiln/jobs/queue/notify"
	"example.com/kiln/store/maintenance"
)

const (
	// termTicks is how long a silent leader keeps the others from taking over.
	termTicks = 3
	// Retention looks for work once in purgeTicks, and rests between its steps.
	purgeTicks = 60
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
		maintenance.Run(ctx,
			maintenance.Rescuer{Store: w.Store, Bus: w.Bus, Log: w.Log, Lease: w.Lease, Worker: w.id, Contact: w.leases.contact},
			maintenance.Cleaner{Store: w.Store, Log: w.Log, Retention: w.Retention, Interval: purgeTicks * w.tick},
			maintenance.TallyFolder{Store: w.Store, Log: w.Log, Interval: purgeTicks * w.tick})
	})
	return w.dispatch(ctx, stillLeader)
}
