package worker

import (
	"cmp"
	"slices"

	"example.com/kiln/jobs"
	"example.com/kiln/store"
)

// route is the workers that share a queue.
type route struct {
	name string
	// Profile is what each of them offers.
	store.Profile
	workers int
	// load is how many workers its released jobs would fill.
	load float64
	// setups names the cached set-ups that any of its workers is running.
	setups []string
}

// takes says whether such a job may be released to the route.
func (r *route) takes(need store.Need) bool {
	if need.Alone && r.Backfilling() || need.AwaitedSetup != "" && slices.Contains(r.setups, need.AwaitedSetup) {
		return false
	}
	return r.CanRun(need)
}

// share is how much of one worker a job takes: the most of any resource.
func (r *route) share(need store.Need) float64 {
	if need.Alone {
		return 1
	}
	return max(1/float64(r.Slots), need.CPUs/r.CPUs, float64(need.MemoryBytes)/float64(r.MemoryBytes), float64(need.GPUs)/float64(max(r.GPUs, 1)))
}

func (r *route) fullness() float64 { return r.load / float64(r.workers) }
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
		}
	}
	for _, job := range window {
		// A running job weighs on its worker, whose route may have changed since.
		r := byWorker[job.Worker]
		if job.Worker == "" {
			r = byName[job.Route]
		}
		// What a backfilling worker offers leaves out its blockers already.
		if r != nil && !blockers[job.JobID] {
			r.load += r.share(job.Need)
		}
	}
	slices.SortStableFunc(routes, func(a, b *route) int {
		return cmp.Compare(slices.Index(jobs.Isolations, a.Backend), slices.Index(jobs.Isolations, b.Backend))
	})
	return routes
}

// reservedJobs returns the ids of the jobs for which some worker keeps room.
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
