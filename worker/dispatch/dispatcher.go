// Package dispatch releases queued jobs to workers, fairly between tenants. It runs on the leader.
//
// Redis queues are first in, first out, so the dispatcher keeps the backlog in Postgres and releases only a small
// window of it at a time. The planner (plan.go) chooses the next jobs, and a route (route.go) for each. It works on
// a copy of the window (window.go), which notifications keep up to date (changes.go), so a release costs the same in
// a fleet of any size. At every tick a review (review.go) reads the window again, and repairs what Redis or the fleet has lost.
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

// stepTimeout bounds one step, since the link to Postgres or Redis may go silent.
const stepTimeout = 5 * time.Second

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
	window        *window
	// round is the one in which the next release is made.
	round             int64
	finished, vacated *mailbox
	// These space the reads of the fleet with the window, of the backlog, and of what jobs wait for workers to pull.
	reviews, backlogReads, pullPlans throttle
	// requestedImages has the images that workers were told to prepare since the last tick.
	requestedImages map[string]bool
	pulls           pullRequests
}

// Run dispatches until ctx ends, a call fails, or renewTerm reports false. It calls renewTerm at every tick.
func Run(ctx context.Context, config Config, renewTerm func() bool) error {
	d := &dispatcher{
		Config: config, window: newWindow(nil, nil), requestedImages: map[string]bool{}, pulls: newPullRequests(config.Store),
		finished: newMailbox(config.Bus, notify.Finished), vacated: newMailbox(config.Bus, notify.Vacated),
	}
	defer d.finished.stop()
	defer d.vacated.stop()
	backlog, stopBacklog := d.Bus.WakeOn(notify.Backlog)
	defer stopBacklog()
	fleet, stopFleet := d.Bus.WakeOn(notify.Fleet)
	defer stopFleet()
	ticker := time.NewTicker(d.Tick)
	defer ticker.Stop()

	d.reviews.now()
	for {
		if err := d.step(ctx); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-d.finished.wake:
		case <-d.vacated.wake:
		case <-d.reviews.rested():
		case <-d.backlogReads.rested():
		case <-d.pullPlans.rested():
		case <-backlog:
			d.backlogReads.due = true
		case <-fleet:
			d.reviews.due = true
		case <-ticker.C:
			stillLeader := renewTerm()
			if !stillLeader {
				return nil
			}
			d.reviews.due = true
			clear(d.requestedImages)
		}
	}
}

// step updates the window, does the reads that are due, fills the window, and asks for pulls.
func (d *dispatcher) step(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	if err := d.applyChanges(ctx); err != nil {
		return err
	}
	if err := d.reviews.run(ctx, d.Tick, d.review); err != nil {
		return err
	}
	if d.backlogReads.due && len(d.backlog.Lanes) == 0 {
		d.backlogReads.now() // There is nothing else to do.
	}
	if err := d.backlogReads.run(ctx, d.Tick, d.readBacklog); err != nil {
		return err
	}
	if err := d.fill(ctx); err != nil {
		return err
	}
	d.pullPlans.due = d.pulls.inDemand(d.backlog)
	return d.pullPlans.run(ctx, d.Tick, d.requestPulls)
}

// fill releases jobs into the window. Filling a large one is split over several steps, so that Run can handle notifications and renew the term.
func (d *dispatcher) fill(ctx context.Context) error {
	for deadline := time.Now().Add(d.Tick / 4); len(d.backlog.Lanes) > 0; {
		again, err := d.release(ctx)
		if err != nil || !again {
			return err
		}
		if time.Now().After(deadline) {
			d.backlogReads.due = true
			break
		}
	}
	return nil
}

func (d *dispatcher) readBacklog(ctx context.Context) error {
	backlog, err := d.Store.Backlog(ctx)
	if err != nil {
		return err
	}
	// The window was read without the open sandboxes of a tenant that had no cap then.
	for tenant := range backlog.MaxRunning {
		if d.backlog.MaxRunning[tenant] == 0 {
			if _, err := d.readWindow(ctx, d.listed); err != nil {
				return err
			}
			break
		}
	}
	d.backlog = backlog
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
		d.backlogReads.due = true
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
	picks := d.planner.plan(d.backlog, d.window)
	if len(picks) == 0 {
		return false, nil
	}
	released, err := d.Store.Release(ctx, d.round, picks)
	if errors.Is(err, store.ErrStaleRound) {
		_, err = d.readWindow(ctx, d.listed)
		return true, err
	} else if err != nil {
		return false, err
	}
	d.round++

	empty := map[string]bool{}
	for i, job := range released {
		if job.JobID == "" {
			empty[picks[i].Lane] = true
		} else {
			d.window.put(job)
		}
	}
	d.dropLanes(empty)
	released = slices.DeleteFunc(released, func(job store.Released) bool { return job.JobID == "" })
	again = len(empty) > 0 || len(picks) == maxPicks
	return again, d.send(ctx, released, bundled)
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
			d.backlogReads.due = true
			exhausted[level{lane.Tenant, lane.Priority}] = true
		}
		return empty[lane.ID]
	})
	for _, lane := range d.backlog.Lanes {
		delete(exhausted, level{lane.Tenant, lane.Priority})
	}
	if len(exhausted) > 0 {
		d.backlog.Lanes = nil
		d.backlogReads.now()
	}
}
