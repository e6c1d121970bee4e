package maintenance

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"example.com/kiln/jobs"
	"example.com/kiln/store"
	"example.com/kiln/store/storetest"
)

// rescuer returns a Rescuer whose node had its last gap in contact that long ago. Its lease
// of zero makes the test's Postgres, which has only just started, count as up for long enough.
func (r *rig) rescuer(sinceGap time.Duration) Rescuer {
	return Rescuer{Store: r.Store, Bus: r.Bus, Log: r.log, Contact: &Contact{lease: time.Hour, resumed: time.Now().Add(-sinceGap)}}
}

func TestOnlyAJobWhoseLeaseHasExpiredIsQueuedAgainAndOnlyOnce(t *testing.T) {
	r := newRig(t)
	alive, lost := r.claim(store.KindJob, time.Hour), r.claim(store.KindJob, expired)
	for range 3 {
		r.start(Rescuer{Store: r.Store, Bus: r.Bus, Log: r.log, Lease: 400 * time.Millisecond})
	}
	eventually(t, "the job was queued again", func() bool { return r.result(lost.JobID).State == jobs.StateQueued })
	if trail := r.trail(lost.JobID); trail != "submitted claimed requeued" {
		t.Errorf("the trail is %q", trail)
	}
	if state := r.result(alive.JobID).State; state != jobs.StateRunning {
		t.Errorf("a live worker's job is %s", state)
	}
}

func TestNoJobIsTakenBackUntilOneLeaseAfterAnOutage(t *testing.T) {
	r := newRig(t)
	lost := r.claim(store.KindJob, expired)
	postgresRestarted := r.rescuer(2 * time.Hour)
	postgresRestarted.Lease = 24 * time.Hour
	for name, rescuer := range map[string]Rescuer{"the node was cut off": r.rescuer(0), "Postgres restarted": postgresRestarted} {
		must(0, rescuer.rescue(t.Context()))
		if state := r.result(lost.JobID).State; state != jobs.StateRunning {
			t.Fatalf("just after %s, the job is %s", name, state)
		}
	}
	must(0, r.rescuer(2*time.Hour).rescue(t.Context()))
	if state := r.result(lost.JobID).State; state != jobs.StateQueued {
		t.Errorf("long after the outage, the job is %s", state)
	}
}

func TestALostWorkersJobIsCancelledWithNoWorkersHelp(t *testing.T) {
	r, ctx := newRig(t), t.Context()
	claim := func() store.Lease { return r.claim(store.KindJob, time.Hour) }
	late, repeated, early, alive, wanted := claim(), claim(), claim(), claim(), claim()
	cancel := func(leases ...store.Lease) {
		for _, lease := range leases {
			must(r.Store.CancelJob(ctx, r.Caller, lease.JobID))
		}
	}
	results := func(leases ...store.Lease) (written int) {
		for _, lease := range leases {
			written += len(must(r.Store.Finish(ctx, "w", []store.Completion{{Lease: lease}})))
		}
		return written
	}
	cancel(repeated, early, alive)
	must(r.Store.Heartbeat(ctx, "w", store.Profile{}, expired, []store.Lease{late, repeated, early, wanted}))
	cancel(late, repeated)

	// A cancelled job need not wait out the lease that follows an outage.
	rescuer := r.rescuer(0)
	rescuer.Lease = 24 * time.Hour
	must(0, rescuer.rescue(ctx))
	for _, lease := range []store.Lease{late, repeated, early} {
		result, trail := r.result(lease.JobID), r.trail(lease.JobID)
		if result.Status != jobs.StatusCancelled || trail != "submitted claimed cancel_requested finished" {
			t.Errorf("the job came to %+v, with the trail %q", result, trail)
		}
	}
	if written := results(late, repeated, early); written != 0 {
		t.Errorf("the lost worker wrote %d results", written)
	}
	if written := results(alive, wanted); written != 2 {
		t.Errorf("of a live worker's job and one that was not cancelled, only %d were left", written)
	}
}

func TestALostHeldSandboxFinishesWithItsStepsWhenNoWorkerIsLeft(t *testing.T) {
	r := newRig(t)
	sandbox := r.claim(store.KindSandbox, expired)
	started, waiting := r.admit(store.Submission{Sandbox: sandbox.JobID}), r.admit(store.Submission{Sandbox: sandbox.JobID})
	must(r.Store.NextStep(t.Context(), "w", sandbox))
	must(0, r.rescuer(2*time.Hour).rescue(t.Context()))
	for id, want := range map[string]jobs.Status{sandbox.JobID: jobs.StatusInfraError, started: jobs.StatusInfraError, waiting: jobs.StatusCancelled} {
		if result := r.result(id); result.Status != want || !strings.Contains(result.Message, "worker was lost") {
			t.Errorf("want %s, got %+v", want, result)
		}
	}
}

func TestAJobThatPostgresRefusesKeepsNoOtherFromRescue(t *testing.T) {
	r := newRig(t)
	before, refused, after := r.claim(store.KindJob, expired), r.claim(store.KindJob, expired), r.claim(store.KindJob, expired)
	must(storetest.Connect(t, r.OwnerURL).Exec(t.Context(),
		fmt.Sprintf("alter table queue add constraint stuck check (job_id <> '%s' or worker is not null)", refused.JobID)))
	must(0, r.rescuer(2*time.Hour).rescue(t.Context()))
	for _, lease := range []store.Lease{before, after} {
		if state := r.result(lease.JobID).State; state != jobs.StateQueued {
			t.Errorf("another job is %s", state)
		}
	}
}

func TestAReadOnlyDatabaseCountsAsAnOutage(t *testing.T) {
	r := newRig(t)
	rescuer := r.rescuer(2 * time.Hour)
	rescuer.Store = must(store.Open(t.Context(), r.DatabaseURL+"&default_transaction_read_only=on"))
	defer rescuer.Store.Close()
	if err := rescuer.rescue(t.Context()); !store.IsTransient(err) || rescuer.Contact.Steady() {
		t.Errorf("the pass gave %v, and Steady gives %v", err, rescuer.Contact.Steady())
	}
}
