package dispatch

import (
	"cmp"
	"slices"

	"example.com/kiln/jobs"
	"example.com/kiln/store"
)

// route is a set of workers that can serve the same jobs, and so share one queue in Redis.
type route struct {
	// all has the fleet's routes, this one among them.
	all  []*route
	name string
	// Profile is what each of the workers offers.
	store.Profile
	workers int
	// load counts the jobs that are released to the route.
	load load
	// setups names the cached set-ups that any of its workers is running.
	setups []string
}

// takes says whether such a job may be released to the route.
func (r *route) takes(need store.Need) bool {
	if need.Alone && r.Backfilling() || need.AwaitedSetup != "" && slices.Contains(r.setups, need.AwaitedSetup) {
		return false
	}
	// A worker whose pull has failed would fail each job at once, and so take nearly all of them.
	if id := need.Pull(); r.HasFailed(id) && slices.ContainsFunc(r.all, func(other *route) bool { return other.HasOrIsPulling(id) && other.CanRunOncePulled(need) }) {
		return false
	}
	return r.CanRun(need)
}

// load is how many workers some jobs would fill, by each of slots, CPUs, memory, GPUs and disk.
// These are kept apart, since jobs that fill a worker in different ways can run together.
type load [5]float64

// with returns the route's load once it has one more job.
func (r *route) with(need store.Need) load {
	if need.Alone {
		return r.plus(r.Slots, need.Resources)
	}
	return r.plus(1, need.Resources)
}

func (r *route) plus(slots int, taken store.Resources) load {
	share := load{
		float64(slots) / float64(r.Slots), taken.CPUs / r.CPUs, float64(taken.MemoryBytes) / float64(r.MemoryBytes),
		float64(taken.GPUs) / float64(max(r.GPUs, 1)), float64(taken.DiskBytes) / float64(max(r.DiskBytes, 1)),
	}
	for i := range share {
		share[i] += r.load[i]
	}
	return share
}

func (l load) most() float64 { return slices.Max(l[:]) }

func (r *route) fullness() float64 { return r.load.most() / float64(r.workers) }
func (r *route) open() bool        { return r.fullness() < windowDepth-slack }

// routesOf returns the fleet's routes, weakest backend first, loaded with the window's jobs.
func routesOf(fleet store.Fleet, window []store.Released) []*route {
	var routes []*route
	byName, byWorker, blockers := map[string]*route{}, map[string]*route{}, map[string]bool{}
	for _, w := range fleet.Active() {
		name := w.Route()
		if byName[name] == nil {
			byName[name] = &route{name: name, Profile: w.Offered()}
			routes = append(routes, byName[name])
		}
		r := byName[name]
		r.workers++
		r.setups = append(r.setups, w.Setups...)
		byWorker[w.ID] = r
		if w.Backfilling() {
			for _, id := range w.Reservation.Blockers {
				blockers[id] = true
			}
		} else {
			r.load = r.plus(0, w.Held.Resources)
		}
	}
	for _, job := range window {
		// A running job counts toward its worker's current route, which may differ from the one that it was released to.
		r := byWorker[job.Worker]
		if job.Worker == "" {
			r = byName[job.Route]
		}
		// A backfilling worker has already subtracted its blockers from what it offers. Open held sandboxes are counted above.
		if r != nil && !blockers[job.JobID] && !job.Open {
			r.load = r.with(job.Need)
		}
	}
	for _, r := range routes {
		r.all = routes
	}
	slices.SortStableFunc(routes, func(a, b *route) int {
		return cmp.Compare(slices.Index(jobs.Isolations, a.Backend), slices.Index(jobs.Isolations, b.Backend))
	})
	return routes
}

// reservedJobs returns the ids of the jobs for which some worker has reserved capacity.
func reservedJobs(fleet store.Fleet) map[string]bool {
	reserved := map[string]bool{}
	for _, w := range fleet {
		if w.Reservation == nil || !w.Alive || w.Draining {
			continue
		}
		for _, id := range w.Reservation.Jobs {
			reserved[id] = true
		}
	}
	return reserved
}
