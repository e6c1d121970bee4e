package dispatch

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"example.com/kiln/store"
)

// review reads the fleet and the window afresh, so that a lost notification, ticket or worker delays a job by only a tick.
func (d *dispatcher) review(ctx context.Context) error {
	fleet, err := d.Store.Workers(ctx)
	if err != nil {
		return err
	}
	gone := maps.Clone(d.window.byName)
	released, err := d.readWindow(ctx, fleet)
	if err != nil {
		return err
	}
	maps.DeleteFunc(gone, func(name string, _ *route) bool { return d.window.byName[name] != nil })
	if len(fleet) != len(d.fleet) || len(gone) > 0 {
		clear(d.requestedImages)
	}
	d.fleet, d.listed, d.backlogReads.due = fleet.Active(), fleet, true
	for name := range gone {
		if err := d.Tickets.Discard(ctx, name); err != nil {
			return err
		}
	}

	triaged := triage(released, d.window.routes, d.window.reserved, d.Tick)
	if len(triaged.recalled) > 0 {
		if err := d.Store.Recall(ctx, triaged.recalled); err != nil {
			return err
		}
	}
	for name, moved := range triaged.moved {
		if err := d.reroute(ctx, name, moved); err != nil {
			return err
		}
	}
	for name, waiting := range triaged.staying {
		if err := d.resend(ctx, name, waiting); err != nil {
			return err
		}
	}
	if len(triaged.recalled) > 0 || len(triaged.moved) > 0 {
		// Only Postgres knows which of those a worker claimed first.
		_, err = d.readWindow(ctx, fleet)
	}
	return err
}

// readWindow replaces the copy of the window, and returns its jobs.
func (d *dispatcher) readWindow(ctx context.Context, fleet store.Fleet) ([]store.Released, error) {
	released, round, err := d.Store.Window(ctx)
	if err == nil {
		d.window, d.round = newWindow(fleet, released), round
	}
	return released, err
}

// resend sends as many tickets again as Redis has fewer tasks than jobs are waiting. Those may be lost, or stuck with
// a worker that has no capacity. Such jobs are overtaken, so they are the first of waiting, which is oldest first.
func (d *dispatcher) resend(ctx context.Context, route string, waiting []store.Released) error {
	pending, err := d.Tickets.Pending(ctx, route)
	if err != nil || pending >= len(waiting) {
		return err
	}
	overdue := slices.DeleteFunc(waiting[:len(waiting)-pending], func(job store.Released) bool { return job.Age < d.Tick })
	return d.send(ctx, overdue, alone)
}

func (d *dispatcher) reroute(ctx context.Context, route string, moved []store.Released) error {
	ids := make([]string, len(moved))
	for i := range moved {
		ids[i] = moved[i].JobID
		moved[i].Route = route
	}
	if err := d.Store.Reroute(ctx, ids, route); err != nil {
		return err
	}
	return d.send(ctx, moved, alone)
}

// unclaimed says what to do with each released job that no worker has claimed.
type unclaimed struct {
	// recalled go back to their lanes.
	recalled []string
	// moved and staying have the others, oldest first, by the route that they are to be on.
	moved, staying map[string][]store.Released
}

// triage decides about the unclaimed jobs in the window. It recalls a job whose route has gone or no longer takes it.
// It moves a job that has waited longer than timeout to a route that would start it sooner. It never recalls a
// reserved job, because the worker that reserved it could then not claim it, but it may move one.
func triage(window []store.Released, routes []*route, reserved map[string]bool, timeout time.Duration) unclaimed {
	triaged := unclaimed{moved: map[string][]store.Released{}, staying: map[string][]store.Released{}}
	slices.SortFunc(window, func(a, b store.Released) int { return cmp.Or(cmp.Compare(b.Age, a.Age), cmp.Compare(a.JobID, b.JobID)) })
	// newest has, for each route, the age of the most recently released job that runs on it.
	newest := map[string]time.Duration{}
	for _, job := range window {
		if job.Worker != "" && !job.Open {
			newest[job.Route] = job.Age
		}
	}
	for _, job := range window {
		if job.Worker != "" {
			continue
		}
		routed := slices.ContainsFunc(routes, func(r *route) bool { return r.name == job.Route && r.takes(job.Need) })
		if !routed && !reserved[job.JobID] {
			triaged.recalled = append(triaged.recalled, job.JobID)
			continue
		}
		sooner := slices.IndexFunc(routes, func(r *route) bool {
			if job.Age <= timeout || r.name == job.Route || !r.takes(job.Need) {
				return false
			}
			idle := r.with(job.Need).most() < float64(r.workers)+slack
			age, running := newest[r.name]
			overtaking := running && age < job.Age-timeout && r.fullness() < windowDepth+1
			return !routed || idle || overtaking
		})
		switch {
		case sooner >= 0:
			r := routes[sooner]
			r.load = r.with(job.Need)
			triaged.moved[r.name] = append(triaged.moved[r.name], job)
		case routed:
			triaged.staying[job.Route] = append(triaged.staying[job.Route], job)
		}
	}
	return triaged
}
