package webhook_test

import (
	"bytes"
	"encoding/json"
	"net/http"
	"slices"
	"testing"

	"example.com/kiln/internal/costtest"
	"example.com/kiln/jobs"
	"example.com/kiln/store"
)

func TestA410StopsWhatWasAskedForBeforeIt(t *testing.T) {
	r := newRig(t)
	v := r.receive(func(w http.ResponseWriter, _ *http.Request, nth int) {
		if nth == 1 {
			w.WriteHeader(http.StatusGone)
		}
	})
	earlier, elsewhere := r.admit(v.URL, v.URL), r.admit("", v.URL+"/other")
	r.send()
	if first := r.await(r.event(v.URL), jobs.DeliveryFailed, 1); len(first.History) != 1 || first.History[0].Status != http.StatusGone {
		t.Errorf("the first event came to %+v", first)
	}

	job := r.finish(earlier)[0]
	stopped := r.await(job, jobs.DeliveryFailed, 1)
	r.await(r.finish(elsewhere)[0], jobs.DeliveryDelivered, 1)
	if calls := v.calls(); len(calls) != 2 || calls[1].path != "/other" {
		t.Errorf("the receiver got %d calls, want the first and the one for another URL", len(calls))
	}

	r.await(r.event(v.URL), jobs.DeliveryDelivered, 1)
	must(r.Store.Redeliver(t.Context(), r.Caller.Tenant.ID, "test", stopped.ID))
	r.await(job, jobs.DeliveryDelivered, 2)
}

func TestTheBulkOfAnEventIsNeverEncoded(t *testing.T) {
	r := newLoneRig(t)
	v := r.receive(nil)
	job := must(r.Store.ResultsInOrder(t.Context(), r.Caller.Tenant.ID, r.admit("", v.URL), 0, 1))[0].ID
	completion := store.Completion{Lease: store.Lease{JobID: job}}
	completion.Outcome.SetOutput(bytes.Repeat([]byte{1}, 4<<20), []byte("kept"))
	completion.Outcome.Cases = []jobs.CaseResult{{Execution: completion.Outcome.Execution}}
	must(r.Store.Finish(t.Context(), "w", []store.Completion{completion}))

	costtest.Within(t, 32*costtest.MiB, func() {
		r.send()
		r.await(job, jobs.DeliveryDelivered, 1)
	})
	var event struct {
		Data struct {
			Stdout  *string
			Stderr  string
			Omitted []string
		}
	}
	err := json.Unmarshal(v.calls()[0].body, &event)
	if data := event.Data; err != nil || data.Stdout != nil || data.Stderr != "kept" || !slices.Equal(data.Omitted, []string{"cases", "stdout"}) {
		t.Errorf("the event has %+v, %v", data, err)
	}
}
