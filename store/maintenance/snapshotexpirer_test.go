package maintenance

import (
	"strings"
	"testing"
	"time"

	"example.com/kiln/jobs"
	"example.com/kiln/store"
)

func TestSnapshotExpirer(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t), t.Context()
	sandbox := r.claim(store.KindSandbox, time.Hour).JobID
	take := func(storeID string, keep jobs.Amount) store.SnapshotRef {
		ref := store.SnapshotRef{ID: r.admit(store.Submission{Sandbox: sandbox}), Store: storeID}
		step := store.SnapshotStep{Request: jobs.SnapshotRequest{KeepSeconds: keep}}
		must(0, r.Store.AddSnapshot(ctx, store.NewSnapshot{SnapshotRef: ref, Step: step, Tenant: r.Caller.Tenant.ID}))
		must(0, r.Store.FinishStep(ctx, "w", store.Completion{Lease: store.Lease{JobID: ref.ID}}))
		return ref
	}
	queue := func(snapshot store.SnapshotRef) string {
		need := store.Need{Isolation: jobs.IsolationGVisor, Images: []string{"base"}, Snapshot: snapshot}
		id, _, err := r.Store.Admit(ctx, store.Submission{Caller: r.Caller, Count: 1, Jobs: func(yield func(store.NewJob, error) bool) {
			yield(store.NewJob{Spec: []byte("{}"), Audit: []byte("{}"), Need: need}, nil)
		}})
		return must(id, err)
	}
	must(r.Store.Heartbeat(ctx, "w", store.Profile{Backend: jobs.IsolationGVisor, SnapshotStore: "here"}, time.Hour, nil))
	old := take("here", 1e-6)
	served, ofExpired, ofAbsent := queue(take("here", 3600)), queue(old), queue(take("elsewhere", 3600))

	r.start(SnapshotExpirer{Store: r.Store, Bus: r.Bus, Log: r.log, Interval: time.Millisecond, Absence: 20 * time.Millisecond})
	r.awaitCount("select count(*) from queue where worker is null", 1)
	r.awaitCount("select count(*) from snapshots", 2)
	if result := r.result(served); result.State != jobs.StateQueued {
		t.Errorf("a job whose snapshot is on a worker is %+v", result)
	}
	if result := r.result(ofExpired); result.Status != jobs.StatusCancelled || !strings.HasSuffix(r.trail(old.ID), "snapshot_deleted") {
		t.Errorf("a job whose snapshot expired is %+v, and the snapshot's trail is %s", result, r.trail(old.ID))
	}
	if result := r.result(ofAbsent); result.Status != jobs.StatusInfraError || !strings.Contains(result.Message, "No worker") {
		t.Errorf("a job whose snapshot no worker has is %+v", result)
	}
}
