package worker

import (
	"cmp"
	"slices"

	"example.com/kiln/store"
)

const (
	// windowDepth is how many times over a route's workers could be filled by its
	// released jobs: one to run and one to follow. It is all that a newcomer waits behind.
	windowDepth = 2
	// maxPicks bounds one release.
	maxPicks = 256
	// slack keeps rounding from letting one more job in.
	slack = 1e-6
)

// account is what a tenant, a batch or a lane has in the window, and when it last had a turn.
type account struct {
	jobs int
	cpus float64
	turn int64
}

func (a *account) compare(b *account) int {
	if difference := a.cpus - b.cpus; difference < -slack || difference > slack {
		return cmp.Compare(difference, 0)
	}
	return cmp.Compare(a.turn, b.turn)
}

type batchKey struct {
	tenant int32
	batch  string
}

// planner chooses the jobs to release. Each place in the window goes to the tenant
// that has least in it; within that, to the highest priority, and then to the
// batch that has least. Among equals, turns go round.
type planner struct {
	clock   int64
	tenants map[int32]*account
	batches map[batchKey]*account
	lanes   map[string]*account
}

// candidate is a lane that some route can serve.
type candidate struct {
	store.Lane
	tenant, batch, lane *account
	maxRunning          int
	routes              []*route
}

func (c *candidate) before(d *candidate) bool {
	if c.tenant != d.tenant {
		return cmp.Or(c.tenant.compare(d.tenant), cmp.Compare(c.Tenant, d.Tenant)) < 0
	}
	return cmp.Or(cmp.Compare(d.Priority, c.Priority), c.batch.compare(d.batch), cmp.Compare(c.Batch, d.Batch),
		cmp.Compare(c.lane.turn, d.lane.turn), cmp.Compare(c.Head, d.Head)) < 0
}

// emptiest returns the least full of the lane's routes that have room, or nil.
func (c *candidate) emptiest() (best *route) {
	if c.maxRunning > 0 && c.tenant.jobs >= c.maxRunning {
		return nil
	}
	for _, r := range c.routes {
		if r.open() && (best == nil || r.fullness() < best.fullness()) {
			best = r
		}
	}
	return best
}

// plan fills the window. It takes every lane to be endless: the release finds out which are not.
func (p *planner) plan(backlog store.Backlog, fleet store.Fleet, window []store.Released) (picks []store.Pick) {
	routes := routesOf(fleet, window)
	if !slices.ContainsFunc(routes, (*route).open) {
		return nil
	}
	candidates := p.candidates(backlog, routes, window, reservedJobs(fleet))
	for len(picks) < maxPicks {
		var best *candidate
		for _, c := range candidates {
			if (best == nil || c.before(best)) && c.emptiest() != nil {
				best = c
			}
		}
		if best == nil {
			break
		}
		r := best.emptiest()
		r.load = r.with(best.Need)
		p.clock++
		for _, a := range []*account{best.tenant, best.batch, best.lane} {
			a.jobs, a.cpus, a.turn = a.jobs+1, a.cpus+best.Need.CPUs, p.clock
		}
		picks = append(picks, store.Pick{Lane: best.ID, Route: r.name})
	}
	return picks
}

// candidates opens the accounts afresh, keeping only their turns.
func (p *planner) candidates(backlog store.Backlog, routes []*route, window []store.Released, reserved map[string]bool) (all []*candidate) {
	// A tenant's turn is never forgotten. Batches and lanes come and go, so a new one
	// joins at the back: otherwise a stream of them would starve an old one.
	tenants, batches, lanes := map[int32]*account{}, map[batchKey]*account{}, map[string]*account{}
	for id := range p.tenants {
		reopen(tenants, p.tenants, id, 0)
	}
	for _, lane := range backlog.Lanes {
		c := &candidate{
			Lane: lane, maxRunning: backlog.MaxRunning[lane.Tenant],
			tenant: reopen(tenants, p.tenants, lane.Tenant, 0),
			batch:  reopen(batches, p.batches, batchKey{lane.Tenant, lane.Batch}, p.clock),
			lane:   reopen(lanes, p.lanes, lane.ID, p.clock),
		}
		for _, r := range routes {
			if r.takes(lane.Need) {
				c.routes = append(c.routes, r)
			}
		}
		all = append(all, c)
	}
	p.tenants, p.batches, p.lanes = tenants, batches, lanes
	for _, job := range window {
		// A reserved job may wait for long. If it counted as its tenant's share, others would get every place that backfills.
		cpus := job.Need.CPUs
		if job.Worker == "" && reserved[job.JobID] {
			cpus = 0
		}
		for _, a := range []*account{tenants[job.Tenant], batches[batchKey{job.Tenant, job.Batch}]} {
			if a != nil {
				a.jobs, a.cpus = a.jobs+1, a.cpus+cpus
			}
		}
	}
	return all
}

func reopen[K comparable](accounts, earlier map[K]*account, key K, firstTurn int64) *account {
	if accounts[key] == nil {
		accounts[key] = &account{turn: firstTurn}
		if old := earlier[key]; old != nil {
			accounts[key].turn = old.turn
		}
	}
	return accounts[key]
}
