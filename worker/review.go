package worker

import (
	"cmp"
	"context"
	"slices"
	"time"

	"example.com/kiln/store"
)

// review is the safety net: it trusts no hint, and mends what Redis or the fleet has lost.
func (d *dispatcher) review(ctx context.Context) error {
	fleet, err := d.Store.Workers(ctx)
	if err != nil {
		return err
	}
	window, _, err := d.Store.Window(ctx)
	if err != nil {
		return err
	}
	routes, gone := routesOf(fleet, window), map[string]bool{}
	for _, r := range routesOf(d.fleet, nil) {
		gone[r.name] = true
	}
	for _, r := range routes {
		delete(gone, r.name)
	}
	if len(fleet) != len(d.fleet) || len(gone) > 0 {
		clear(d.asked)
	}
	d.fleet, d.listed, d.backlogStale = fleet.Active(), fleet, true
	for name := range gone {
		if err := d.tickets.Discard(ctx, name); err != nil {
			return err
		}
	}

	sorted := sortOut(window, routes, reservedJobs(fleet), d.tick)
	if len(sorted.recalled) > 0 {
		if err := d.Store.Recall(ctx, sorted.recalled); err != nil {
			return err
		}
	}
	for name, moved := range sorted.moved {
		if err := d.reroute(ctx, name, moved); err != nil {
			return err
		}
	}
	// With fewer tasks than jobs, some tickets may be lost, or with a worker that has no room.
	for name, waiting := range sorted.staying {
		pending, err := d.tickets.Pending(ctx, name, len(waiting))
		if err == nil && pending < len(waiting) {
			err = d.send(ctx, slices.DeleteFunc(waiting, func(job store.Released) bool { return job.Age < d.tick }), nil)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *dispatcher) reroute(ctx context.Context, route string, moved []store.Released) error {
	ids := make([]string, len(moved))
	for i := range moved {
		ids[i], moved[i].Route = moved[i].JobID, route
	}
	if err := d.Store.Reroute(ctx, ids, route); err != nil {
		return err
	}
	return d.send(ctx, moved, nil)
}

// unclaimed is what is to become of the released jobs that no worker has claimed.
type unclaimed struct {
	// recalled go back to their lanes.
	recalled []string
	// moved and staying hold the others, oldest first, by the route that they are to be on.
	moved, staying map[string][]store.Released
}

// sortOut recalls the unclaimed jobs whose route has gone or no longer takes them, and moves those that have
// waited for patience to a route that would start them sooner. A reserved job is never recalled, since its
// worker could then not claim it, but it is offered to the others.
func sortOut(window []store.Released, routes []*route, reserved map[string]bool, patience time.Duration) unclaimed {
	sorted := unclaimed{moved: map[string][]store.Released{}, staying: map[string][]store.Released{}}
	slices.SortFunc(window, func(a, b store.Released) int { return cmp.Or(cmp.Compare(b.Age, a.Age), cmp.Compare(a.JobID, b.JobID)) })
	// newest holds the age of the last job to be released that each route is running.
	newest := map[string]time.Duration{}
	for _, job := range window {
		if job.Worker != "" {
			newest[job.Route] = job.Age
		}
	}
	for _, job := range window {
		if job.Worker != "" {
			continue
		}
		routed := slices.ContainsFunc(routes, func(r *route) bool { return r.name == job.Route && r.takes(job.Need) })
		if !routed && !reserved[job.JobID] {
			sorted.recalled = append(sorted.recalled, job.JobID)
			continue
		}
		sooner := slices.IndexFunc(routes, func(r *route) bool {
			if job.Age <= patience || r.name == job.Route || !r.takes(job.Need) {
				return false
			}
			idle := r.with(job.Need).most() < float64(r.workers)+slack
			age, running := newest[r.name]
			overtaking := running && age < job.Age-patience && r.fullness() < windowDepth+1
			return !routed || idle || overtaking
		})
		switch {
		case sooner >= 0:
			r := routes[sooner]
			r.load = r.with(job.Need)
			sorted.moved[r.name] = append(sorted.moved[r.name], job)
		case routed:
			sorted.staying[job.Route] = append(sorted.staying[job.Route], job)
		}
	}
	return sorted
}
