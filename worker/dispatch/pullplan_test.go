package dispatch

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"example.com/kiln/jobs"
	"example.com/kiln/store"
)

func puller(id string, pulled ...string) store.Worker {
	w := store.Worker{ID: id, Alive: true, Profile: store.Profile{
		Backend: jobs.IsolationGVisor, Slots: 1, Resources: store.Resources{CPUs: 1, MemoryBytes: 1}, Ready: []string{"base"}, Pulls: store.Pulls{Puller: id},
	}}
	for _, image := range pulled {
		w.Pulled = append(w.Pulled, store.ImagePull(image))
	}
	return w
}

func demandFor(image string, tenant int32, batch string) pullDemand {
	need := store.Need{Images: []string{"base"}, FleetImage: image, Resources: store.Resources{CPUs: 1, MemoryBytes: 1}}
	return pullDemand{id: need.Pull(), need: need, owner: batchKey{tenant, batch}, queued: true}
}

// expectPulls takes images whose names begin with the same letter to share layers.
func expectPulls(t *testing.T, demands []pullDemand, fleet store.Fleet, window []store.Released, want ...string) {
	t.Helper()
	shared := func(w store.Worker, id store.PullID) (bytes int64) {
		for _, other := range w.Pulled {
			if other[:len(other)-1] == id[:len(id)-1] {
				bytes = 1
			}
		}
		return bytes
	}
	var got []string
	for _, target := range planPulls(demands, fleet, newWindow(fleet, window).routes, shared) {
		for _, id := range slices.Sorted(maps.Keys(target.wanted)) {
			image, _ := id.Image()
			got = append(got, target.ID+" "+image)
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("the pulls differ (-want +got):\n%s", diff)
	}
}

func TestAnImageGoesToOneWorkerThatHasItsLayers(t *testing.T) {
	demands := []pullDemand{demandFor("a2", 1, ""), demandFor("b2", 1, ""), demandFor("b2", 1, "other"), demandFor("b1", 1, "")}
	expectPulls(t, demands, store.Fleet{puller("first", "b1"), puller("second", "a1")}, nil, "first b2", "second a2")
}

func TestAWorkerStaysOnlyALittleAheadOfABatch(t *testing.T) {
	var demands []pullDemand
	for i := range 9 {
		demands = append(demands, demandFor(fmt.Sprint("a", i), 1, "batch"))
	}
	expectPulls(t, append(demands, demandFor("b1", 2, "")), store.Fleet{puller("w")}, nil, "w a0", "w a1", "w a2", "w b1")
	// The batch has enough to do on what is there, and that holds up no other.
	expectPulls(t, append(demands, demandFor("b1", 1, "later")), store.Fleet{puller("w", "a0", "a1", "a2")}, nil, "w b1")
}

func TestAnIdleWorkerPullsWhatABusyOneHasOnceJobsHaveWaited(t *testing.T) {
	demand, fleet := demandFor("a1", 1, "batch"), store.Fleet{puller("busy", "a1"), puller("idle")}
	running := []store.Released{{Worker: "busy", Need: demand.need}}
	expectPulls(t, []pullDemand{demand}, fleet, running)
	demand.overdue = true
	expectPulls(t, []pullDemand{demand}, fleet, nil)
	expectPulls(t, []pullDemand{demand}, fleet, running, "idle a1")
}

func TestAFailingPullHoldsUpNeitherItsTenantNorAnotherWorker(t *testing.T) {
	failing := puller("failing")
	failing.Pulling = map[store.PullID]store.PullProgress{}
	var demands []pullDemand
	for _, image := range []string{"a1", "a2", "a3"} {
		failing.Pulling[store.ImagePull(image)] = store.PullProgress{Failure: "the disk is full"}
		demands = append(demands, demandFor(image, 1, ""))
	}
	expectPulls(t, append(demands, demandFor("b1", 1, "")), store.Fleet{failing}, nil, "failing a1", "failing a2", "failing a3", "failing b1")
	expectPulls(t, demands[:1], store.Fleet{failing, puller("other")}, nil, "failing a1", "other a1")
}

func TestUnusedPullsHoldUpNoMoreUrgentJob(t *testing.T) {
	w := puller("w", "a1", "a2", "a3")
	w.Unused = w.Pulled
	urgent := demandFor("b1", 1, "")
	urgent.priority = 1
	expectPulls(t, []pullDemand{urgent, demandFor("a1", 1, ""), demandFor("a2", 1, ""), demandFor("a3", 1, ""), demandFor("a4", 1, "")},
		store.Fleet{w}, nil, "w a1", "w a2", "w a3", "w b1")
}

func TestABatchOverManyImagesLeavesPullsForOthers(t *testing.T) {
	var demands []pullDemand
	for i := range 9 {
		demands = append(demands, demandFor(fmt.Sprint("a", i), 1, "long"))
	}
	w := puller("w", "a0", "a1")
	w.Unused = w.Pulled
	expectPulls(t, append(demands, demandFor("b1", 1, "later")), store.Fleet{w}, nil, "w a0", "w a1", "w b1")

	// A single job, such as a held sandbox that was handed on, does not even wait for one of these to be used.
	w = puller("w", "a0", "a1", "a2")
	w.Unused = w.Pulled
	expectPulls(t, append(demands, demandFor("b1", 1, "")), store.Fleet{w}, nil, "w a0", "w a1", "w a2", "w b1")
}

func TestAFailedPullGetsJobsOnlyIfNoOtherWorkerCanRunThem(t *testing.T) {
	failed, pulling, small := puller("failed", "a1"), puller("pulling"), puller("small", "a1")
	failed.Failed, pulling.Pulling, small.CPUs = failed.Pulled, map[store.PullID]store.PullProgress{store.ImagePull("a1"): {}}, 0.5
	for other, want := range map[*store.Worker]bool{new(puller("has", "a1")): false, &pulling: false, &small: true, new(puller("idle")): true} {
		routes := newWindow(store.Fleet{failed, *other}, nil).routes
		own := routes[slices.IndexFunc(routes, func(r *route) bool { return r.name == failed.Route() })]
		if own.takes(demandFor("a1", 1, "").need) != want {
			t.Errorf("beside the worker %s, taking the job is not %v", other.ID, want)
		}
	}
}
