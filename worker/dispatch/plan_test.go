package dispatch

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"example.com/kiln/jobs"
	"example.com/kiln/store"
)

// simulation plays the store's part for the planner, with lanes that never run out.
type simulation struct {
	planner planner
	backlog store.Backlog
	fleet   store.Fleet
	window  []store.Released
	// released numbers the jobs.
	released int
}

func (s *simulation) lane(id string) store.Lane {
	return s.backlog.Lanes[slices.IndexFunc(s.backlog.Lanes, func(lane store.Lane) bool { return lane.ID == id })]
}

func (s *simulation) release() (lanes []store.Lane) {
	for _, pick := range s.planner.plan(s.backlog, newWindow(s.fleet, s.window)) {
		lane := s.lane(pick.Lane)
		s.released++
		s.window = append(s.window, store.Released{JobID: fmt.Sprint(s.released), Tenant: lane.Tenant, Batch: lane.Batch, Need: lane.Need, Route: pick.Route})
		lanes = append(lanes, lane)
	}
	return lanes
}

func (s *simulation) finishOne(t *rapid.T) {
	if len(s.window) > 0 {
		i := rapid.IntRange(0, len(s.window)-1).Draw(t, "finished")
		s.window = slices.Delete(s.window, i, i+1)
	}
}

func (s *simulation) inWindow(tenant int32) (count int) {
	for _, job := range s.window {
		if job.Tenant == tenant {
			count++
		}
	}
	return count
}

func (s *simulation) addLane(tenant int32, batch string, priority int, need store.Need) {
	id := fmt.Sprint(len(s.backlog.Lanes))
	s.backlog.Lanes = append(s.backlog.Lanes, store.Lane{ID: id, Head: id, Tenant: tenant, Batch: batch, Priority: priority, Need: need})
}

var plainNeed = store.Need{Isolation: jobs.IsolationGVisor, Resources: store.Resources{CPUs: 1, MemoryBytes: 1}}

func uniformFleet(t *rapid.T) store.Fleet {
	profile := store.Profile{Backend: jobs.IsolationGVisor, Slots: rapid.IntRange(1, 4).Draw(t, "slots"), Resources: store.Resources{CPUs: 4, MemoryBytes: 4}}
	return slices.Repeat(store.Fleet{{Alive: true, ID: "w", Profile: profile}}, rapid.IntRange(1, 3).Draw(t, "workers"))
}

func TestReleaseFillsTheWindowAndKeepsEveryBound(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := &simulation{backlog: store.Backlog{MaxRunning: map[int32]int{0: rapid.IntRange(1, 3).Draw(t, "cap")}}}
		images := rapid.SampledFrom([][]string{{"a"}, {"b"}, {"a", "b"}})
		resources := rapid.Custom(func(t *rapid.T) store.Resources {
			return store.Resources{CPUs: rapid.SampledFrom([]float64{0.1, 1, 4}).Draw(t, "cpus"), MemoryBytes: rapid.Int64Range(1, 4).Draw(t, "memory")}
		})
		for i := range rapid.IntRange(1, 4).Draw(t, "workers") {
			s.fleet = append(s.fleet, store.Worker{ID: fmt.Sprint(i), Alive: rapid.IntRange(0, 5).Draw(t, "health") > 0, Profile: store.Profile{
				Backend: rapid.SampledFrom(jobs.Isolations).Draw(t, "backend"), Slots: rapid.IntRange(1, 4).Draw(t, "slots"),
				Resources: resources.Draw(t, "size"), Ready: images.Draw(t, "ready"),
			}})
		}
		for range rapid.IntRange(1, 8).Draw(t, "lanes") {
			need := store.Need{Isolation: rapid.SampledFrom(jobs.Isolations).Draw(t, "floor"), Images: images.Draw(t, "images"), Resources: resources.Draw(t, "need")}
			s.addLane(rapid.Int32Range(0, 2).Draw(t, "tenant"), "", rapid.IntRange(-1, 1).Draw(t, "priority"), need)
		}

		for range 20 {
			s.release()
			capped := s.inWindow(0) == s.backlog.MaxRunning[0]
			if s.inWindow(0) > s.backlog.MaxRunning[0] {
				t.Fatalf("%d jobs of a tenant with a cap of %d", s.inWindow(0), s.backlog.MaxRunning[0])
			}
			for _, job := range s.window {
				if !slices.ContainsFunc(s.fleet, func(w store.Worker) bool { return w.Alive && w.Route() == job.Route && w.CanRun(job.Need) }) {
					t.Fatalf("no worker on its route can run %+v", job)
				}
			}
			for _, r := range newWindow(s.fleet, s.window).routes {
				if r.load.most() >= float64(windowDepth*r.workers+1) {
					t.Fatalf("%d workers have a load of %g", r.workers, r.load)
				}
				for _, lane := range s.backlog.Lanes {
					if r.open() && r.takes(lane.Need) && (lane.Tenant != 0 || !capped) {
						t.Fatalf("%+v waits while %s has capacity", lane, r.name)
					}
				}
			}
			s.finishOne(t)
		}
	})
}

func TestANewTenantGetsTheNextPlace(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := &simulation{fleet: uniformFleet(t)}
		tenants := rapid.Int32Range(1, 2).Draw(t, "tenants")
		for i := range rapid.Int32Range(tenants, 10).Draw(t, "batches") {
			s.addLane(i%tenants, fmt.Sprint(i), 1, plainNeed)
		}
		s.release()
		for range rapid.IntRange(0, 20).Draw(t, "history") {
			s.finishOne(t)
			s.release()
		}
		const newcomer = 9
		s.addLane(newcomer, "", -1, plainNeed)
		s.finishOne(t)
		if next := s.release(); next[0].Tenant != newcomer {
			t.Fatalf("the next place went to %+v", next[0])
		}
	})
}

func TestTenantsShareEvenlyAndNoBatchStarves(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := &simulation{fleet: uniformFleet(t)}
		tenants, best := rapid.Int32Range(1, 4).Draw(t, "tenants"), map[int32]int{}
		for i := range rapid.Int32Range(tenants, 8).Draw(t, "batches") {
			priority := rapid.IntRange(0, 1).Draw(t, "priority")
			s.addLane(i%tenants, fmt.Sprint(i), priority, plainNeed)
			best[i%tenants] = max(best[i%tenants], priority)
		}
		served := map[string]bool{}
		for range 200 {
			for _, lane := range s.release() {
				served[lane.ID] = true
				if lane.Priority < best[lane.Tenant] {
					t.Fatalf("%+v went before a higher priority", lane)
				}
			}
			for tenant := range tenants {
				if gap := s.inWindow(tenant) - s.inWindow(0); gap < -1 || gap > 1 {
					t.Fatalf("two tenants have %d and %d places", s.inWindow(0), s.inWindow(tenant))
				}
			}
			s.window = s.window[1:]
		}
		for _, lane := range s.backlog.Lanes {
			if lane.Priority == best[lane.Tenant] && !served[lane.ID] {
				t.Fatalf("%+v never had a turn", lane)
			}
		}
	})
}

func TestRunningJobsAloneNeverFillTheWindow(t *testing.T) {
	profile := store.Profile{Backend: jobs.IsolationGVisor, Slots: 8, Resources: store.Resources{CPUs: 8, MemoryBytes: 8, GPUs: 1}}
	s := &simulation{fleet: store.Fleet{{Alive: true, ID: "w", Profile: profile}}}
	for _, size := range []store.Resources{{CPUs: 5, MemoryBytes: 1}, {CPUs: 1, MemoryBytes: 5}, {CPUs: 1, MemoryBytes: 1, GPUs: 1}} {
		s.window = append(s.window, store.Released{Worker: "w", Need: store.Need{Resources: size}})
	}
	s.addLane(1, "", 0, plainNeed)
	if len(s.release()) == 0 {
		t.Error("no job was released to a worker that has capacity")
	}
}

func TestAJobThatLaterOnesHavePassedFollowsThem(t *testing.T) {
	worker := func(id string, slots int) store.Worker {
		return store.Worker{Alive: true, ID: id, Profile: store.Profile{Backend: jobs.IsolationGVisor, Slots: slots, Resources: store.Resources{CPUs: 4, MemoryBytes: 4}}}
	}
	stuck, busy := worker("stuck", 1), worker("busy", 2)
	window := []store.Released{
		{JobID: "long", Need: plainNeed, Route: stuck.Route(), Worker: stuck.ID, Age: time.Hour},
		{JobID: "behind", Need: plainNeed, Route: stuck.Route(), Age: time.Minute},
		{JobID: "short", Need: plainNeed, Route: busy.Route(), Worker: busy.ID},
		{JobID: "short too", Need: plainNeed, Route: busy.Route(), Worker: busy.ID},
	}
	triaged := triage(window, newWindow(store.Fleet{stuck, busy}, window).routes, nil, time.Second)
	if moved := triaged.moved[busy.Route()]; len(moved) != 1 || moved[0].JobID != "behind" {
		t.Errorf("the jobs were triaged as %+v", triaged)
	}
}

func TestAWindowThatIsKeptUpToDateEqualsOneThatIsReadAnew(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		fleet := uniformFleet(t)
		kept, current := newWindow(fleet, nil), map[string]store.Released{}
		for range 40 {
			job := store.Released{
				JobID: fmt.Sprint(rapid.IntRange(0, 9).Draw(t, "job")), Tenant: rapid.Int32Range(0, 1).Draw(t, "tenant"), Route: fleet[0].Route(),
				Worker: rapid.SampledFrom([]string{"", "w", "lost"}).Draw(t, "worker"), Open: rapid.Bool().Draw(t, "open"), Need: plainNeed,
			}
			job.Need.CPUs = rapid.SampledFrom([]float64{0.1, 1, 3}).Draw(t, "cpus")
			if rapid.Bool().Draw(t, "leaves") {
				kept.remove(job.JobID)
				delete(current, job.JobID)
			} else {
				kept.put(job)
				current[job.JobID] = job
			}
		}
		anew := newWindow(fleet, slices.Collect(maps.Values(current)))
		sums := func(w *window) []any {
			return []any{w.routes[0].load, w.tenants[0], w.tenants[1], w.batches[batchKey{0, ""}], w.batches[batchKey{1, ""}]}
		}
		if diff := cmp.Diff(sums(anew), sums(kept), cmp.AllowUnexported(usage{}), cmpopts.EquateApprox(0, slack)); diff != "" {
			t.Fatal(diff)
		}
	})
}
