package worker

import (
	"context"
	"sync"
	"time"

	"example.com/kiln/jobs/queue/tickets"
	"example.com/kiln/store"
)

// drainGrowth is how many times longer a worker waits for room each time that backfilling has delayed the same job.
const drainGrowth = 5

// awaitRoom waits until a job's place is admitted, for as long as the job is still to be had. It returns how to claim it.
//
// The worker first drains: for one tick it starts nothing else. If the job still does not fit, the worker reserves
// room for it, and backfills with smaller jobs until the running jobs that were in its way have ended. Then it drains
// again, for longer each time. No job runs for ever, so some drain outlasts all that were backfilled.
func (w *Worker) awaitRoom(ctx context.Context, life phases, p *place, ask store.ClaimRequest) (_ store.ClaimRequest, admitted bool) {
	reserved := false
	for ticks := 1; ; {
		for range ticks {
			if w.awaitTick(ctx, p.admitted) {
				return ask, true
			}
			if !w.claimable(ctx, ask) {
				return ask, false
			}
		}
		w.taken.giveWay(p)
		if blockers, _ := w.taken.blockersOf(p); len(blockers) == 0 {
			continue
		}
		if !reserved {
			// The dispatcher may offer the job on other routes, and the reservation outlasts that.
			reserved, ask.Route = true, ""
			defer w.activity.endReservation(p.job)
		}
		if !w.backfill(ctx, life, p, ask) {
			return ask, false
		}
		ticks *= drainGrowth
	}
}

// awaitTick says whether an event came before a tick had passed or ctx had ended.
func (w *Worker) awaitTick(ctx context.Context, event <-chan struct{}) bool {
	select {
	case <-event:
		return true
	case <-ctx.Done():
	case <-time.After(w.tick):
	}
	return false
}

// claimable says whether a job is still worth waiting for. While Postgres does not answer, it is.
func (w *Worker) claimable(ctx context.Context, ask store.ClaimRequest) bool {
	call, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	claimable, err := w.Store.Claimable(call, ask)
	return ctx.Err() == nil && (claimable || err != nil)
}

// backfill runs jobs that fit beside the place's blockers, until those are no longer in its way.
// It says whether the place's job is still to be had.
func (w *Worker) backfill(ctx context.Context, life phases, p *place, ask store.ClaimRequest) bool {
	var reservation store.Reservation
	for {
		blockers, free := w.taken.blockersOf(p)
		if len(blockers) == 0 {
			reservation.Backfilling = false
			w.activity.reserve(p.job, reservation)
			return true
		}
		reservation = store.Reservation{Blockers: blockers, Free: free.capacity(), Backfilling: true}
		w.activity.reserve(p.job, reservation)

		stop := w.consumeBackfill(ctx, life, w.leases.route(&reservation))
		wanted := true
		for wanted && !w.awaitTick(ctx, p.unblocked) {
			wanted = w.claimable(ctx, ask)
		}
		stop()
		if !wanted {
			return false
		}
	}
}

// consumeBackfill takes tickets from a route until stop is called. A job among them that
// does not fit gets a reservation in its turn, within what the first one leaves.
func (w *Worker) consumeBackfill(ctx context.Context, life phases, route string) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var consumer sync.WaitGroup
	consumer.Go(func() {
		if !w.taken.awaitVacancy(ctx) {
			return
		}
		err := w.tickets.Consume(ctx, route, func(ticket tickets.Ticket) { w.take(ctx, life, route, ticket) })
		if err != nil {
			w.Log.Error("cannot take jobs to backfill with", "error", err)
		}
	})
	return func() {
		cancel()
		consumer.Wait()
	}
}
