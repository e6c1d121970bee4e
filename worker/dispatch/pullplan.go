package dispatch

import (
	"cmp"
	"slices"

	"example.com/kiln/store"
)

const (
	// pullsAhead is how many pulls a worker has for one tenant and priority that no job has used yet, and how many for one batch that
	// still has queued jobs on them. So a worker stays just ahead of its jobs, and does not evict what they are about to need.
	pullsAhead = 3
	// maxFailingPulls bounds a worker's pulls while their registries are away.
	maxFailingPulls = 32
)

// pullDemand is something that jobs wait for workers to have.
type pullDemand struct {
	id       store.PullID
	need     store.Need
	owner    batchKey
	priority int
	// queued says that some of those jobs have not been released.
	queued bool
	// overdue says that it has been in demand for long enough to be worth a second copy.
	overdue bool
}

// tenantKey has the priority, so that pulls for jobs that wait their turn do not hold up a more urgent one.
// Single jobs are counted apart, since a pull for one of many batches may wait minutes for its first job.
type tenantKey struct {
	tenant   int32
	priority int
	single   bool
}

func (d pullDemand) tenant() tenantKey {
	return tenantKey{d.owner.tenant, d.priority, d.owner.batch == ""}
}

// pullDemands lists what the backlog and the unclaimed jobs need, most urgent first.
func pullDemands(backlog store.Backlog, window []store.Released) (demands []pullDemand) {
	for _, job := range window {
		if id := job.Need.Pull(); id != "" && job.Worker == "" {
			demands = append(demands, pullDemand{id: id, need: job.Need, owner: batchKey{job.Tenant, job.Batch}})
		}
	}
	lanes := slices.DeleteFunc(slices.Clone(backlog.Lanes), func(lane store.Lane) bool { return lane.Need.Pull() == "" })
	slices.SortFunc(lanes, func(a, b store.Lane) int {
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(a.Head, b.Head))
	})
	for _, lane := range lanes {
		demands = append(demands, pullDemand{id: lane.Need.Pull(), need: lane.Need, owner: batchKey{lane.Tenant, lane.Batch}, priority: lane.Priority, queued: true})
	}
	return demands
}

// pullTarget is a worker, with what it has been asked to pull.
type pullTarget struct {
	store.Worker
	route *route
	// wanted has all that it should pull, or keep until its first job.
	wanted   map[store.PullID]bool
	byTenant map[tenantKey]map[store.PullID]bool
	byBatch  map[batchKey]map[store.PullID]bool
	// working counts the pulls that will bring it jobs soon.
	working int
}

func (t *pullTarget) count(demand pullDemand) {
	_, pulling := t.Pulling[demand.id]
	if pulling || !t.HasPulled(demand.id) || slices.Contains(t.Unused, demand.id) {
		if !t.wanted[demand.id] && t.Pulling[demand.id].Failure == "" {
			t.working++
		}
		t.wanted[demand.id] = true
		// A registry that is away must not keep its tenant from the others.
		if t.Pulling[demand.id].Failure == "" {
			addTo(t.byTenant, demand.tenant(), demand.id)
		}
	}
	// A tenant's single jobs are no batch: one on a new image must not wait for a stream of others to end.
	if demand.queued && demand.owner.batch != "" {
		addTo(t.byBatch, demand.owner, demand.id)
	}
}

func addTo[K comparable](sets map[K]map[store.PullID]bool, key K, id store.PullID) {
	if sets[key] == nil {
		sets[key] = map[store.PullID]bool{}
	}
	sets[key][id] = true
}

func (t *pullTarget) holds(id store.PullID) bool {
	_, pulling := t.Pulling[id]
	return pulling || t.HasPulled(id) || t.wanted[id]
}

func (t *pullTarget) mayPull(demand pullDemand) bool {
	return len(t.byTenant[demand.tenant()]) < pullsAhead && len(t.byBatch[demand.owner]) < pullsAhead && len(t.wanted)-t.working < maxFailingPulls
}

// hasRoom says whether the worker could start such a job at once.
func (t *pullTarget) hasRoom(need store.Need) bool {
	return t.route.with(need).most() < float64(t.route.workers)+slack
}

// planPulls returns what each worker should pull or keep. Something that no worker has goes to the one with the most of its
// layers, by sharedBytes. Once it is overdue, it also goes to an idle worker if all that have it are busy, so that no job starves.
func planPulls(demands []pullDemand, fleet store.Fleet, routes []*route, sharedBytes func(store.Worker, store.PullID) int64) (targets []*pullTarget) {
	for _, w := range fleet.Active() {
		name := w.Route()
		targets = append(targets, &pullTarget{
			Worker: w, route: routes[slices.IndexFunc(routes, func(r *route) bool { return r.name == name })],
			wanted: map[store.PullID]bool{}, byTenant: map[tenantKey]map[store.PullID]bool{}, byBatch: map[batchKey]map[store.PullID]bool{},
		})
	}
	held := map[batchKey]int{}
	for _, demand := range demands {
		for _, t := range targets {
			if t.holds(demand.id) && t.CanRunOncePulled(demand.need) {
				t.count(demand)
				held[demand.owner]++
			}
		}
	}
	demands = inTurns(demands, held)
	// What no worker has comes first, since a second copy only saves time.
	for _, second := range []bool{false, true} {
		for _, demand := range demands {
			candidates := pullCandidates(demand, targets, second)
			if len(candidates) == 0 || second && !demand.overdue {
				continue
			}
			slices.MinFunc(candidates, func(a, b *pullTarget) int {
				return cmp.Or(cmp.Compare(sharedBytes(b.Worker, demand.id), sharedBytes(a.Worker, demand.id)),
					cmp.Compare(a.working, b.working), cmp.Compare(a.route.fullness(), b.route.fullness()))
			}).count(demand)
		}
	}
	return targets
}

// inTurns puts first, within each priority, the queued demands of the batches that workers hold the least for.
// By age alone, a batch over many images would get every pull until it ended.
func inTurns(demands []pullDemand, held map[batchKey]int) []pullDemand {
	demands = slices.Clone(demands)
	if first := slices.IndexFunc(demands, func(d pullDemand) bool { return d.queued }); first >= 0 {
		slices.SortStableFunc(demands[first:], func(a, b pullDemand) int {
			return cmp.Or(cmp.Compare(b.priority, a.priority), cmp.Compare(held[a.owner], held[b.owner]))
		})
	}
	return demands
}

// pullCandidates returns the workers that might pull something which none has, or with second, which only busy ones have.
func pullCandidates(demand pullDemand, targets []*pullTarget, second bool) (candidates []*pullTarget) {
	for _, t := range targets {
		switch {
		case !t.CanRunOncePulled(demand.need), t.Pulling[demand.id].Failure != "", second && t.HasFailed(demand.id):
		case !t.holds(demand.id):
			if t.mayPull(demand) && (!second || t.working == 0 && t.hasRoom(demand.need)) {
				candidates = append(candidates, t)
			}
		case !second || !t.HasPulled(demand.id) || t.hasRoom(demand.need):
			return nil
		}
	}
	return candidates
}
