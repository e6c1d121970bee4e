package dispatch

import "example.com/kiln/store"

// window is the leader's copy of the released jobs, with the sums that the planner needs. Adding or
// removing a job costs the same in a window of any size.
//
// Only a dispatcher adds jobs to the real window. So this copy may have jobs that have left, but it lacks none.
type window struct {
	routes           []*route
	byName, byWorker map[string]*route
	// blockers and reserved have the ids of the jobs that workers' reservations name.
	blockers, reserved map[string]bool

	jobs    map[string]counted
	tenants map[int32]usage
	batches map[batchKey]usage
}

// usage is what a tenant or a batch has in the window.
type usage struct {
	jobs int
	cpus float64
}

// counted is what one job has added to the sums.
type counted struct {
	owner batchKey
	cpus  float64
	// route is nil if the job loads none.
	route *route
	load  load
}

// newWindow returns the window of a fleet that has these jobs.
func newWindow(fleet store.Fleet, released []store.Released) *window {
	w := &window{
		byName: map[string]*route{}, blockers: map[string]bool{}, reserved: reservedJobs(fleet),
		jobs: make(map[string]counted, len(released)), tenants: map[int32]usage{}, batches: map[batchKey]usage{},
	}
	w.routes, w.byWorker = routesOf(fleet)
	for _, r := range w.routes {
		w.byName[r.name] = r
	}
	for _, worker := range fleet.Active() {
		if worker.Backfilling() {
			for _, id := range worker.Reservation.Blockers {
				w.blockers[id] = true
			}
		}
	}
	for _, job := range released {
		w.put(job)
	}
	return w
}

// put adds a job, or counts it anew.
func (w *window) put(job store.Released) {
	w.remove(job.JobID)
	c := counted{owner: batchKey{job.Tenant, job.Batch}, cpus: job.Need.CPUs}
	// A reserved job may wait for a long time. If it counted toward its tenant's share, other tenants would get all the backfill.
	// An open held sandbox has CPUs only during its steps, which its worker shares out.
	if job.Open || job.Worker == "" && w.reserved[job.JobID] {
		c.cpus = 0
	}
	// A running job counts toward its worker's current route, which may differ from the one that it was released to.
	r := w.byWorker[job.Worker]
	if job.Worker == "" {
		r = w.byName[job.Route]
	}
	// A backfilling worker has already subtracted its blockers from what it offers, and a route starts with its open held sandboxes.
	if r != nil && !w.blockers[job.JobID] && !job.Open {
		c.route, c.load = r, r.shareOf(job.Need)
	}
	w.jobs[job.JobID] = c
	w.count(c, 1)
}

// remove takes a job out, if it is there.
func (w *window) remove(id string) {
	if c, ok := w.jobs[id]; ok {
		delete(w.jobs, id)
		w.count(c, -1)
	}
}

// count adds a job to the sums, or with a sign of -1 subtracts it.
func (w *window) count(c counted, sign int) {
	add := func(u usage) usage { return usage{u.jobs + sign, u.cpus + float64(sign)*c.cpus} }
	w.tenants[c.owner.tenant] = add(w.tenants[c.owner.tenant])
	w.batches[c.owner] = add(w.batches[c.owner])
	if c.route != nil {
		c.route.load = c.route.load.plus(c.load, float64(sign))
	}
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
