package api_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"example.com/kiln/api"
	"example.com/kiln/jobs"
	"example.com/kiln/store"
	"example.com/kiln/store/secrets"
	"example.com/kiln/store/storetest"
)

func decoded[T any](got answer) (value T) {
	if err := json.Unmarshal([]byte(got.body), &value); err != nil {
		panic(err)
	}
	return value
}

func TestTheGridTellsEachResultOnce(t *testing.T) {
	s := newSite(t)
	batch := s.ok("POST /v1/batches", batchOf(4)).id()
	ids, leases := s.jobsOf(batch), s.claim(3)
	s.finish(leases[ids[2]])
	type grid struct {
		store.Grid
		Next int
	}
	check := func(after int, want grid) {
		t.Helper()
		got := decoded[grid](s.ok(fmt.Sprintf("GET /v1/batches/%s/grid?after=%d", batch, after), ""))
		slices.Sort(got.Running)
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("after %d: %s", after, diff)
		}
	}
	check(0, grid{store.Grid{Finished: []store.GridGroup{{Status: "ok", Verdict: "passed", Indexes: []int32{2}}}, Running: []int32{0, 1}}, 1})
	s.ok("POST /v1/jobs/"+ids[3]+"/cancel", "")
	check(1, grid{store.Grid{Finished: []store.GridGroup{{Status: "cancelled", Indexes: []int32{3}}}, Running: []int32{0, 1}}, 2})
	check(2, grid{store.Grid{Finished: []store.GridGroup{}, Running: []int32{0, 1}}, 2})

	got := decoded[struct{ Jobs []store.Summary }](s.ok("GET /v1/batches/"+batch+"/jobs?index=3&index=0&index=0&index=-1&index=99999999999", ""))
	if diff := cmp.Diff([]store.Summary{
		{Index: 0, ID: ids[0], State: "running"}, {Index: 3, ID: ids[3], State: "done", Status: "cancelled", Message: "the job was cancelled"},
	}, got.Jobs, cmpopts.IgnoreFields(store.Summary{}, "Kind", "CreatedAt")); diff != "" {
		t.Error(diff)
	}
}

func TestActivityAndWorkersCountOnlyTheTenantsOwnJobs(t *testing.T) {
	s := newSite(t)
	_, other := s.NewTenant(t, store.Tenant{Name: "other"})
	ids := s.jobsOf(s.ok("POST /v1/batches", batchOf(6)).id())
	leases := s.claim(3)
	owner := storetest.Connect(t, s.OwnerURL)
	// The server samples too, and the lock waits for a sample that is under way. The samples are aged so that a
	// new one is due.
	sample := func() store.Activity {
		must(owner.Exec(t.Context(), "lock activity; with old as (delete from activity returning *) insert into activity "+
			"select tenant_id, time - interval '10 minutes', queued, running, finished, day, day_jobs from old"))
		if err := s.Store.SampleActivity(t.Context()); err != nil {
			t.Fatal(err)
		}
		return decoded[store.Activity](s.ok("GET /v1/activity?range=1h", ""))
	}
	for finished, id := range ids[:2] {
		s.finish(leases[id])
		sample()
		// Nothing has changed, so nothing is counted again, and the last sample still holds.
		got, sum := sample(), int64(0)
		for _, step := range got.Steps {
			sum += step.Finished
		}
		last := got.Steps[len(got.Steps)-1]
		if running := int64(2 - finished); sum != int64(finished+1) || got.Queued != 3 || got.Running != running || last.Queued != 3 || last.Running != running {
			t.Errorf("with %d finished, the sum is %d, of %+v", finished+1, sum, got)
		}
	}
	for _, step := range decoded[store.Activity](s.call(other, "GET /v1/activity?range=1h", "")).Steps {
		if step != (store.ActivityStep{Time: step.Time}) {
			t.Errorf("another tenant sees %+v", step)
		}
	}

	must(s.Store.Heartbeat(t.Context(), "w", store.Profile{Backend: "gvisor", Slots: 4, Images: []string{"private-image"}}, time.Hour, nil))
	for token, want := range map[string]string{s.Token: `"running":1`, other: `"running":0`} {
		if got := s.call(token, "GET /v1/workers", "").body; !strings.Contains(got, want) || strings.Contains(got, "private-image") {
			t.Errorf("want %s and no image, got %s", want, got)
		}
	}
}

func TestOldSamplesGoButTheOneThatStillHolds(t *testing.T) {
	s := newSite(t)
	owner := storetest.Connect(t, s.OwnerURL)
	must(owner.Exec(t.Context(), "insert into activity select $1, now() - n * interval '1 day', n, 0, 0, current_date - n, 0 from generate_series(2, 4) n", s.Caller.Tenant.ID))
	if err := s.Store.SampleActivity(t.Context()); err != nil {
		t.Fatal(err)
	}
	var left []int64
	if err := owner.QueryRow(t.Context(), "select array_agg(queued order by time) from activity").Scan(&left); err != nil || !slices.Equal(left, []int64{2, 0}) {
		t.Errorf("got %v, %v", left, err)
	}
}

func TestASpecHidesSecretsAndARerunKeepsThem(t *testing.T) {
	ring := must(secrets.ParseKeyring(secrets.NewKey()))
	s := newSite(t, func(config *api.Config) { config.Gate.Secrets = ring })
	large := strings.Repeat("0123456789", 250_000)
	id := s.ok("POST /v1/jobs", `{"name":"n","command":["cat"],"stdin":"`+large+`","secrets":{"A":"hunter2"},
		"setup":{"commands":[["true"]],"secrets":{"B":"hunter2"}},"webhook":{"url":"https://me:hunter2@hooks.example.com"}}`).id()
	got := s.ok("GET /v1/jobs/"+id+"/spec", "")
	spec := decoded[jobs.Job](got)
	if strings.Contains(got.body, "hunter2") || spec.Secrets["A"] != "[hidden]" || spec.Setup.Secrets["B"] != "[hidden]" {
		t.Errorf("got %s", got.body)
	}
	if blob := s.ok("GET /v1/blobs/"+spec.Stdin.Blob, ""); blob.body != large || !strings.HasPrefix(blob.header.Get("Content-Disposition"), "attachment") {
		t.Errorf("the blob has %d bytes, with %v", len(blob.body), blob.header)
	}

	rerun := s.ok("POST /v1/jobs/"+id+"/rerun", "", "Idempotency-Key", "k").id()
	if repeat := s.ok("POST /v1/jobs/"+id+"/rerun", "", "Idempotency-Key", "k").id(); rerun == id || repeat != rerun {
		t.Errorf("%s was rerun as %s, and then as %s", id, rerun, repeat)
	}
	opened := func(id string) jobs.Job {
		job := must(s.Store.Job(t.Context(), s.Caller.Tenant.ID, id))
		return must(job, ring.Open(s.Caller.Tenant.Name, &job))
	}
	want := opened(id)
	want.Webhook = nil
	if diff := cmp.Diff(want, opened(rerun)); diff != "" {
		t.Error(diff)
	}
	if guess := s.ok("POST /v1/jobs", trivial, "Idempotency-Key", "k").id(); guess == rerun {
		t.Error("a submission shares its idempotency key with a rerun")
	}

	batch := s.ok("POST /v1/batches", `{"jobs":[{"command":["true"],"secrets":{"A":"hunter2"},"webhook":{"url":"https://hunter2@hooks.example.com"}}]}`).id()
	if got := s.ok("GET /v1/jobs/"+s.jobsOf(batch)[0]+"/spec", ""); strings.Contains(got.body, "hunter2") {
		t.Errorf("got %s", got.body)
	}
	s.ok("POST /v1/batches/"+batch+"/cancel", "")
	if again := opened(s.jobsOf(s.ok("POST /v1/batches/"+batch+"/rerun", "").id())[0]); again.Secrets["A"] != "hunter2" || again.Webhook != nil {
		t.Errorf("a batch was rerun as %+v", again)
	}
}

func TestWhatCanBeRerun(t *testing.T) {
	s := newSite(t)
	const size = 450 // More than two of the pages that it is read in.
	batch := s.ok("POST /v1/batches", batchOf(size)).id()
	s.finish(s.claim(1)[s.jobsOf(batch)[0]])
	s.refused(s.call(s.Token, "POST /v1/batches/"+batch+"/rerun", ""), http.StatusConflict, "")
	s.ok("POST /v1/batches/"+batch+"/cancel", "")
	for query, want := range map[string]int{"": size, "?jobs=unsuccessful": size - 1} {
		got := decoded[jobs.BatchStatus](s.ok("POST /v1/batches/"+batch+"/rerun"+query, ""))
		if got.Total != want || got.Name != "b (rerun)" || got.ID == batch {
			t.Errorf("%q gave %+v", query, got)
		}
		s.ok("POST /v1/batches/"+got.ID+"/cancel", "")
	}

	good := s.ok("POST /v1/batches", batchOf(1)).id()
	s.finish(s.claim(1)[s.jobsOf(good)[0]])
	s.refused(s.call(s.Token, "POST /v1/batches/"+good+"/rerun?jobs=unsuccessful", ""), http.StatusConflict, "")

	sandbox := s.ok("POST /v1/sandboxes", "{}").id()
	for _, id := range []string{sandbox, s.ok("POST /v1/sandboxes/"+sandbox+"/exec?wait=1ms", trivial).id()} {
		s.refused(s.call(s.Token, "POST /v1/jobs/"+id+"/rerun", ""), http.StatusConflict, "")
	}
}
