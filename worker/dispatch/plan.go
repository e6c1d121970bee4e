package dispatch

import (
	"cmp"

	"example.com/kiln/store"
)

const (
	// windowDepth is how many times over a route's released jobs may fill its workers: one set
	// that runs and one that follows. A new tenant waits behind no more than these.
	windowDepth = 2
	// maxPicks bounds one release.
	maxPicks = 256
	// slack absorbs floating-point error, which could otherwise let one job too many into the window.
	slack = 1e-6
)

// account is what a tenant, a batch or a lane has in the window. lastPick is the planner's clock when it was last picked.
type account struct {
	usage
	lastPick int64
}

func (a *account) add(cpus float64) {
	a.jobs++
	a.cpus += cpus
}

func (a *account) compare(b *account) int {
	if difference := a.cpus - b.cpus; difference < -slack || difference > slack {
		return cmp.Compare(difference, 0)
	}
	return cmp.Compare(a.lastPick, b.lastPick)
}

type batchKey struct {
	tenant int32
	batch  string
}

// planner chooses the jobs to release. Each place in the window goes to the tenant with the
// fewest CPUs in it. Within that tenant it goes to the highest priority, and then to the batch
// with the fewest CPUs. Ties go to whichever was picked least recently.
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
		cmp.Compare(c.lane.lastPick, d.lane.lastPick), cmp.Compare(c.Head, d.Head)) < 0
}

// emptiest returns the least full of the lane's routes that can take another job, or nil.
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

// plan returns the picks that fill the window. It assumes that no lane runs out; store.Release finds out which do.
func (p *planner) plan(backlog store.Backlog, window *window) (picks []store.Pick) {
	// The picks load copies of the routes, since the window counts only the jobs that are then released.
	var routes []*route
	for _, r := range window.routes {
		if r.open() {
			routes = append(routes, new(*r))
		}
	}
	if len(routes) == 0 {
		return nil
	}
	candidates := p.candidates(backlog, routes, window)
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
			a.add(best.Need.CPUs)
			a.lastPick = p.clock
		}
		picks = append(picks, store.Pick{Lane: best.ID, Route: r.name})
	}
	return picks
}

// candidates rebuilds the accounts from the window, keeping only their last picks, and returns a candidate for each lane.
func (p *planner) candidates(backlog store.Backlog, routes []*route, window *window) (all []*candidate) {
	// A tenant's last pick is never forgotten. A new batch or lane counts as just
	// picked, because a stream of new ones would otherwise starve an old one.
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
		c.tenant.usage, c.batch.usage = window.tenants[lane.Tenant], window.batches[batchKey{lane.Tenant, lane.Batch}]
		for _, r := range routes {
			if r.takes(lane.Need) {
				c.routes = append(c.routes, r)
			}
		}
		all = append(all, c)
	}
	p.tenants, p.batches, p.lanes = tenants, batches, lanes
	return all
}

// reopen returns the account of key, and adds it if need be. A new account inherits the last pick of the earlier one.
func reopen[K comparable](accounts, earlier map[K]*account, key K, firstPick int64) *account {
	if accounts[key] == nil {
		accounts[key] = &account{lastPick: firstPick}
		if old := earlier[key]; old != nil {
			accounts[key].lastPick = old.lastPick
		}
	}
	return accounts[key]
}
