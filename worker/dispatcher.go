package worker

import (
	"context"
	"errors"
	"slices"
	"time"

	"example.com/kiln/jobs/queue/notify"
	"example.com/kiln/jobs/queue/tickets"
	"example.com/kiln/store"
	"example.com/kiln/store/announce"
)

// While there is work in hand, the backlog is read again only after this many times as long as reading it took.
const backlogRest = 4

// dispatcher releases waiting jobs into a small window, and sends their tickets.
type dispatcher struct {
	*Worker
	planner planner
	// fleet is the workers that take jobs. listed also has those that are draining or were heard of lately.
	fleet, listed store.Fleet
	backlog       store.Backlog
	// backlogStale says that lanes may be missing. restUntil is when they may be looked for.
	backlogStale bool
	restUntil    time.Time
	// asked holds the images that were asked for since the last tick.
	asked map[string]bool
}

// dispatch runs until ctx ends, a call fails, or stillLeader says no.
func (w *Worker) dispatch(ctx context.Context, stillLeader func() bool) error {
	d := &dispatcher{Worker: w, asked: map[string]bool{}}
	backlog, stopBacklog := w.Bus.WakeOn(notify.Backlog)
	defer stopBacklog()
	finished, stopFinished := w.Bus.WakeOn(notify.Finished)
	defer stopFinished()
	fleet, stopFleet := w.Bus.WakeOn(notify.Fleet)
	defer stopFleet()
	ticker := time.NewTicker(w.tick)
	defer ticker.Stop()

	for review := true; ; {
		if err := d.step(ctx, review); err != nil {
			return err
		}
		var rested <-chan time.Time
		if d.backlogStale {
			rested = time.After(time.Until(d.restUntil))
		}
		review = false
		select {
		case <-ctx.Done():
			return nil
		case <-finished:
		case <-rested:
		case <-backlog:
			d.backlogStale = true
		case <-fleet:
			review = true
		case <-ticker.C:
			if !stillLeader() {
				return nil
			}
			review = true
			clear(d.asked)
		}
	}
}

func (d *dispatcher) step(ctx context.Context, review bool) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if review {
		if err := d.review(ctx); err != nil {
			return err
		}
	}
	if d.backlogStale && (len(d.backlog.Lanes) == 0 || !time.Now().Before(d.restUntil)) {
		if err := d.readBacklog(ctx); err != nil {
			return err
		}
	}
	// A long fill gives way, so that hints are heard and the term is renewed.
	for deadline := time.Now().Add(d.tick / 4); len(d.backlog.Lanes) > 0; {
		again, err := d.release(ctx)
		if err != nil || !again {
			return err
		}
		if time.Now().After(deadline) {
			d.backlogStale = true
			break
		}
	}
	return nil
}

func (d *dispatcher) readBacklog(ctx context.Context) (err error) {
	began := time.Now()
	if d.backlog, err = d.Store.Backlog(ctx); err != nil {
		return err
	}
	d.backlogStale, d.restUntil = false, time.Now().Add(min(backlogRest*time.Since(began), d.tick))

	var wanted []string
	for _, lane := range d.backlog.Lanes {
		for _, image := range lane.Need.Images {
			unprepared := func(w store.Worker) bool { return !slices.Contains(w.Ready, image) && slices.Contains(w.Images, image) }
			if !d.asked[image] && slices.ContainsFunc(d.fleet, unprepared) {
				wanted = append(wanted, image)
			}
			d.asked[image] = true
		}
	}
	if len(wanted) > 0 {
		d.Bus.Publish(notify.Images, wanted...)
	}
	return d.abandon(ctx)
}

// abandon ends some of the jobs whose image no worker can prepare. The rest follow at the next reading.
func (d *dispatcher) abandon(ctx context.Context) error {
	var reason string
	var lanes []string
	for _, lane := range d.backlog.Lanes {
		if why := d.listed.Hopeless(lane.Need); why != "" && (reason == "" || why == reason) {
			reason, lanes = why, append(lanes, lane.ID)
		}
	}
	if len(lanes) == 0 {
		return nil
	}
	ended, err := d.Store.Abandon(ctx, d.id, lanes, reason)
	if len(ended) > 0 {
		d.backlogStale = true
		announce.Finished(d.Bus, ended)
	}
	// Any leader would meet the same error, and no job would be released.
	if isPermanent(err) {
		d.Log.Error("cannot end the jobs whose image is broken", "error", err)
		return nil
	}
	return err
}

// release fills the window once, and says whether there may be room left.
func (d *dispatcher) release(ctx context.Context) (again bool, err error) {
	window, round, err := d.Store.Window(ctx)
	if err != nil {
		return false, err
	}
	picks := d.planner.plan(d.backlog, d.fleet, window)
	if len(picks) == 0 {
		return false, nil
	}
	released, err := d.Store.Release(ctx, round, picks)
	if errors.Is(err, store.ErrStaleRound) {
		return true, nil
	} else if err != nil {
		return false, err
	}

	empty := map[string]bool{}
	for i, job := range released {
		if job.JobID == "" {
			empty[picks[i].Lane] = true
		}
	}
	d.dropLanes(empty)
	released = slices.DeleteFunc(released, func(job store.Released) bool { return job.JobID == "" })
	return len(empty) > 0 || len(picks) == maxPicks, d.send(ctx, released, routesOf(d.fleet, nil))
}

// dropLanes forgets the lanes that have run out. If that leaves a crowded tenant with none at some
// priority, it forgets them all, so that nothing goes ahead of those that are yet to be read.
func (d *dispatcher) dropLanes(empty map[string]bool) {
	type level struct {
		tenant   int32
		priority int
	}
	spent := map[level]bool{}
	d.backlog.Lanes = slices.DeleteFunc(d.backlog.Lanes, func(lane store.Lane) bool {
		if empty[lane.ID] && d.backlog.Crowded[lane.Tenant] {
			d.backlogStale, spent[level{lane.Tenant, lane.Priority}] = true, true
		}
		return empty[lane.ID]
	})
	for _, lane := range d.backlog.Lanes {
		delete(spent, level{lane.Tenant, lane.Priority})
	}
	if len(spent) > 0 {
		d.backlog.Lanes, d.restUntil = nil, time.Time{}
	}
}

// send bundles the tickets for the given routes, so that each of their workers can
// have a share and none takes more than half its slots at once. Others go singly.
func (d *dispatcher) send(ctx context.Context, released []store.Released, bundled []*route) error {
	byRoute := map[string][]tickets.Ticket{}
	for _, job := range released {
		byRoute[job.Route] = append(byRoute[job.Route], tickets.Ticket{
			JobID: job.JobID, CPUs: job.Need.CPUs, MemoryBytes: job.Need.MemoryBytes, GPUs: job.Need.GPUs, Alone: job.Need.Alone,
		})
	}
	for name, batch := range byRoute {
		bundle := 1
		if i := slices.IndexFunc(bundled, func(r *route) bool { return r.name == name }); i >= 0 {
			bundle = max(1, min(len(batch)/bundled[i].workers, bundled[i].Slots/2))
		}
		if err := d.tickets.Send(ctx, name, batch, bundle); err != nil {
			return err
		}
	}
	return nil
}
