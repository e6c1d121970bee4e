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

func (l load) plus(other load, times float64) load {
	for i := range l {
		l[i] += times * other[i]
	}
	return l
}

// with returns the route's load once it has one more job.
func (r *route) with(need store.Need) load { return r.load.plus(r.shareOf(need), 1) }

// shareOf returns the load of one job.
func (r *route) shareOf(need store.Need) load {
	if need.Alone {
		return r.loadOf(r.Slots, need.Resources)
	}
	return r.loadOf(1, need.Resources)
}

func (r *route) loadOf(slots int, taken store.Resources) load {
	return load{
		float64(slots) / float64(r.Slots), taken.CPUs / r.CPUs, float64(taken.MemoryBytes) / float64(r.MemoryBytes),
		float64(taken.GPUs) / float64(max(r.GPUs, 1)), float64(taken.DiskBytes) / float64(max(r.DiskBytes, 1)),
	}
}

func (l load) most() float64 { return slices.Max(l[:]) }

func (r *route) fullness() float64 { return r.load.most() / float64(r.workers) }
func (r *route) open() bool        { return r.fullness() < windowDepth-slack }

// routesOf returns the fleet's routes, weakest backend first, and each worker's. Their only load is that of open held sandboxes.
func routesOf(fleet store.Fleet) (routes []*route, byWorker map[string]*route) {
	byName, byWorker := map[string]*route{}, map[string]*route{}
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
		if !w.Backfilling() {
			r.load = r.load.plus(r.loadOf(0, w.Held.Resources), 1)
		}
	}
	for _, r := range routes {
		r.all = routes
	}
	slices.SortStableFunc(routes, func(a, b *route) int {
		return cmp.Compare(slices.Index(jobs.Isolations, a.Backend), slices.Index(jobs.Isolations, b.Backend))
	})
	return routes, byWorker
}
