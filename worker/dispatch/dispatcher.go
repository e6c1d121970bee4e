// Package dispatch releases queued jobs to workers, fairly between tenants. It runs on the leader.
//
// Redis queues are first in, first out, so the dispatcher keeps the backlog in Postgres and releases only a small
// window of it at a time. The planner (plan.go) chooses the next jobs, and a route (route.go) for each. At every
// tick a review (review.go) repairs what Redis or the fleet has lost.
// pullplan.go chooses the workers that pull the images and snapshots which jobs wait for. docs/scheduling.md describes the policy.
package dispatch

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"example.com/kiln/jobs/queue/notify"
	"example.com/kiln/jobs/queue/tickets"
	"example.com/kiln/store"
	"example.com/kiln/store/announce"
)

const (
	// backlogRest limits the cost of reading the backlog. While the dispatcher knows of
	// lanes with jobs, it waits this many times as long as the last read took before the next.
	backlogRest = 4
	// stepTimeout bounds one step, since the link to Postgres or Redis may go silent.
	stepTimeout = 5 * time.Second
)

// Config sets up a dispatcher. Every field is required.
type Config struct {
	Store   *store.Store
	Bus     *notify.Bus
	Tickets tickets.Queue
	Log     *slog.Logger
	// Worker names the leader in the audit log.
	Worker string
	// Tick is the time between two reviews.
	Tick time.Duration
}

// dispatcher is the state of one term as leader.
type dispatcher struct {
	Config
	planner planner
	// fleet has the workers that take jobs. listed also has those that are draining or were lost within the last minute.
	fleet, listed store.Fleet
	backlog       store.Backlog
	// backlogStale says that backlog may lack some lanes, and restUntil is when it may be read again.
	backlogStale bool
	restUntil    time.Time
	// requestedImages has the images that workers were told to prepare since the last tick.
	requestedImages map[string]bool
	pulls           pullRequests
}

// Run dispatches until ctx ends, a call fails, or renewTerm reports false. It calls renewTerm at every tick.
func Run(ctx context.Context, config Config, renewTerm func() bool) error {
	d := &dispatcher{Config: config, requestedImages: map[string]bool{}, pulls: newPullRequests(config.Store)}
	backlog, stopBacklog := d.Bus.WakeOn(notify.Backlog)
	defer stopBacklog()
	finished, stopFinished := d.Bus.WakeOn(notify.Finished)
	defer stopFinished()
	fleet, stopFleet := d.Bus.WakeOn(notify.Fleet)
	defer stopFleet()
	ticker := time.NewTicker(d.Tick)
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
			stillLeader := renewTerm()
			if !stillLeader {
				return nil
			}
			review = true
			clear(d.requestedImages)
		}
	}
}

// step reviews the window if told to, reads the backlog if that is due, fills the window, and asks for pulls.
func (d *dispatcher) step(ctx context.Context, review bool) error {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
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
	if err := d.fill(ctx); err != nil {
		return err
	}
	return d.requestPulls(ctx)
}

// fill releases jobs into the window. Filling a large one is split over several steps, so that Run can handle notifications and renew the term.
func (d *dispatcher) fill(ctx context.Context) error {
	for deadline := time.Now().Add(d.Tick / 4); len(d.backlog.Lanes) > 0; {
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

func (d *dispatcher) readBacklog(ctx context.Context) error {
	began := time.Now()
	backlog, err := d.Store.Backlog(ctx)
	if err != nil {
		return err
	}
	d.backlog, d.backlogStale = backlog, false
	d.restUntil = time.Now().Add(min(backlogRest*time.Since(began), d.Tick))
	d.requestImages()
	return d.abandon(ctx)
}

// requestImages tells workers to prepare the images that queued jobs need.
func (d *dispatcher) requestImages() {
	var wanted []string
	for _, lane := range d.backlog.Lanes {
		for _, image := range lane.Need.Images {
			unprepared := func(w store.Worker) bool { return !slices.Contains(w.Ready, image) && slices.Contains(w.Images, image) }
			if !d.requestedImages[image] && slices.ContainsFunc(d.fleet, unprepared) {
				wanted = append(wanted, image)
			}
			d.requestedImages[image] = true
		}
	}
	if len(wanted) > 0 {
		d.Bus.Publish(notify.Images, wanted...)
	}
}

// abandon fails some of the jobs whose image no worker can prepare. The rest follow when the backlog is next read.
func (d *dispatcher) abandon(ctx context.Context) error {
	var reason string
	var lanes []string
	for _, lane := range d.backlog.Lanes {
		if why := d.listed.Hopeless(lane.Need); why != "" && (reason == "" || why == reason) {
			reason = why
			lanes = append(lanes, lane.ID)
		}
	}
	if len(lanes) == 0 {
		return nil
	}
	finished, err := d.Store.Abandon(ctx, d.Worker, lanes, reason)
	if len(finished) > 0 {
		d.backlogStale = true
		announce.Finished(d.Bus, finished)
	}
	// Standing down would not help: the next leader would meet the same error, and no job would be released.
	if store.IsPermanent(err) {
		d.Log.Error("cannot end the jobs whose image is broken", "error", err)
		return nil
	}
	return err
}

// release plans and releases one round of jobs. It reports whether the window may still have places free.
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
	again = len(empty) > 0 || len(picks) == maxPicks
	return again, d.send(ctx, released, routesOf(d.fleet, nil))
}

// dropLanes forgets the lanes that have run out. A crowded tenant has lanes that were not read. If such a tenant is
// left with no known lane at some priority, the whole backlog is read again, so that no job overtakes the unread lanes.
func (d *dispatcher) dropLanes(empty map[string]bool) {
	type level struct {
		tenant   int32
		priority int
	}
	exhausted := map[level]bool{}
	d.backlog.Lanes = slices.DeleteFunc(d.backlog.Lanes, func(lane store.Lane) bool {
		if empty[lane.ID] && d.backlog.Crowded[lane.Tenant] {
			d.backlogStale = true
			exhausted[level{lane.Tenant, lane.Priority}] = true
		}
		return empty[lane.ID]
	})
	for _, lane := range d.backlog.Lanes {
		delete(exhausted, level{lane.Tenant, lane.Priority})
	}
	if len(exhausted) > 0 {
		d.backlog.Lanes, d.restUntil = nil, time.Time{}
	}
}

// send puts the jobs' tickets in Redis. For the routes in bundled it packs several tickets into one task, but few enough
// that each worker can get a share and none fills more than half its slots at once. Other tickets go one in a task.
func (d *dispatcher) send(ctx context.Context, released []store.Released, bundled []*route) error {
	byRoute := map[string][]tickets.Ticket{}
	for _, job := range released {
		byRoute[job.Route] = append(byRoute[job.Route], tickets.Ticket{
			JobID: job.JobID, CPUs: job.Need.CPUs, MemoryBytes: job.Need.MemoryBytes, GPUs: job.Need.GPUs,
			DiskBytes: job.Need.DiskBytes, Alone: job.Need.Alone,
		})
	}
	for name, batch := range byRoute {
		bundle := 1
		if i := slices.IndexFunc(bundled, func(r *route) bool { return r.name == name }); i >= 0 {
			bundle = max(1, min(len(batch)/bundled[i].workers, bundled[i].Slots/2))
		}
		if err := d.Tickets.Send(ctx, name, batch, bundle); err != nil {
			return err
		}
	}
	return nil
}
