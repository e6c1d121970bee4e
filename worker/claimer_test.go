package worker_test

import (
	"fmt"
	"strings"
	"testing"

	"example.com/kiln/jobs"
	"example.com/kiln/store/storetest"
)

func TestAJobThatCannotBeClaimedEndsAlone(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	poison, batch := r.submit(named("poison")), r.submitBatch(r.Caller, named("x"), 50)
	must(storetest.Connect(t, r.OwnerURL).Exec(t.Context(),
		fmt.Sprintf("alter table queue add constraint unclaimable check (job_id <> '%s' or worker is null)", poison)))
	r.startWorker(echo, slots(8), quickLease)
	if status := r.batch(r.Caller, batch); status.Statuses[jobs.StatusOK] != 50 {
		t.Errorf("the batch came to %+v", status)
	}
	if result := r.result(poison); result.Status != jobs.StatusInfraError || !strings.Contains(result.Message, "unclaimable") {
		t.Errorf("the job came to %+v", result)
	}
}
