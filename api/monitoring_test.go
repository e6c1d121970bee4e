package api_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/kiln/client"
	"example.com/kiln/cmd/kiln/kilntest"
	"example.com/kiln/jobs"
	"example.com/kiln/store"
	"example.com/kiln/store/storetest"
)

func (s *site) awaitMetrics(lines ...string) {
	s.t.Helper()
	var text string
	defer func() {
		if s.t.Failed() {
			s.t.Log(text)
		}
	}()
	kilntest.Eventually(s.t, fmt.Sprint("the metrics have ", lines), func() bool {
		text = s.call("", "GET /metrics", "").body
		return !slices.ContainsFunc(lines, func(line string) bool { return !strings.Contains(text, "\n"+line+"\n") })
	})
}

func TestMetricsCountTheFleetOnceAndSurviveFolding(t *testing.T) {
	s := newSite(t)
	s.ok("POST /v1/batches", batchOf(5))
	var completions []store.Completion
	for _, lease := range s.claim(3) {
		completions = append(completions, store.Completion{Lease: lease, Events: []jobs.AuditEvent{
			{Kind: jobs.AuditSandbox, Detail: map[string]any{"pooled": len(completions) == 0}},
			{Kind: jobs.AuditKilled, Detail: map[string]any{"reason": "made up by a job"}},
			{Kind: jobs.AuditEgressDenied, Detail: map[string]any{"count": int64(4), "destination": "example.com:443"}},
		}, Outcome: jobs.Outcome{Backend: "gvisor", Execution: jobs.Execution{Status: jobs.StatusTimeout, Usage: jobs.Usage{WallMS: 250}}}})
	}
	must(s.Store.Heartbeat(t.Context(), "a", store.Profile{Backend: jobs.IsolationGVisor, Slots: 4}, time.Hour, nil))
	must(s.Store.Heartbeat(t.Context(), "b", store.Profile{Backend: jobs.IsolationGVisor, Slots: 8}, 0, nil))
	s.awaitMetrics("kiln_jobs_queued 2", "kiln_jobs_running 3", `kiln_jobs_finished_total{status="timeout"} 0`,
		`kiln_workers{backend="gvisor",state="lost"} 1`, `kiln_slots{backend="gvisor"} 4`, `kiln_dependency_up{dependency="redis"} 1`, "kiln_slots_wanted 5")
	must(storetest.Connect(t, s.OwnerURL).Exec(t.Context(), "update tenants set max_running = 4"))
	s.awaitMetrics("kiln_slots_wanted 4")

	for _, some := range [][]store.Completion{completions[:2], completions, completions} {
		must(s.Store.Finish(t.Context(), "w", some))
		must(0, s.Store.FoldTallies(t.Context()))
	}
	s.Redis.Crash()
	s.awaitMetrics("kiln_jobs_running 0", `kiln_jobs_finished_total{status="timeout"} 3`, `kiln_dependency_up{dependency="redis"} 0`,
		`kiln_sandboxes_total{pool="hit"} 1`, `kiln_sandboxes_total{pool="miss"} 2`, `kiln_kills_total{reason="other"} 3`,
		`kiln_egress_connections_total{decision="denied"} 12`, `kiln_job_attempts_sum 3`, `kiln_job_attempts_bucket{le="1"} 3`,
		`kiln_job_run_seconds_bucket{le="0.1"} 0`, `kiln_job_run_seconds_bucket{le="0.25"} 3`, `kiln_job_run_seconds_sum 0.75`)
}

func TestTheAuditLogIsSearchedAndExportedWithinOneTenant(t *testing.T) {
	s := newSite(t)
	// More than a page, all at one instant.
	large := s.ok("POST /v1/batches", batchOf(1100)).id()
	job := s.ok("POST /v1/jobs", trivial).id()
	s.ok("POST /v1/jobs/"+job+"/cancel", "")
	_, stranger := s.NewTenant(t, store.Tenant{Name: "stranger"})

	search := func(filter client.AuditFilter) (ids []int64) {
		for event, err := range s.client.SearchAudit(t.Context(), filter) {
			ids = append(ids, must(event, err).ID)
		}
		return ids
	}
	all, backwards := search(client.AuditFilter{}), search(client.AuditFilter{NewestFirst: true})
	slices.Reverse(backwards)
	if len(slices.Compact(slices.Sorted(slices.Values(all)))) != 1103 || !slices.Equal(all, backwards) {
		t.Errorf("found %d events, and %d backwards", len(all), len(backwards))
	}
	cancelled := must(s.client.Audit(t.Context(), job))[1].Time
	for query, want := range map[string]int{
		"": 1103, "tenant=default": 1103, "batch_id=" + large: 1100, "job_id=" + job: 3, "job_id=nonsense": 0, "kind=%00": 0,
		"kind=cancel_requested": 1, "kind=cancel_requested,finished": 2, "kind=submitted&kind=finished&job_id=" + job: 2,
		"since=" + url.QueryEscape(cancelled.Format(time.RFC3339Nano)): 2, "until=" + url.QueryEscape(cancelled.Format(time.RFC3339Nano)): 1101,
	} {
		got := 0
		for line := range strings.Lines(s.ok("GET /v1/audit/export?"+query, "").body) {
			var event jobs.AuditEvent
			got++
			if err := json.Unmarshal([]byte(line), &event); err != nil || event.Tenant != "default" {
				t.Fatalf("%s: %s", query, line)
			}
		}
		if got != want {
			t.Errorf("%s: %d events, want %d", query, got, want)
		}
		if seen := s.call(stranger, "GET /v1/audit?"+query, ""); query == "tenant=default" {
			s.refused(seen, http.StatusForbidden, "tenant")
		} else if strings.TrimSpace(seen.body) != `{"events":[]}` {
			t.Errorf("%s: a stranger sees %.200s", query, seen.body)
		}
	}
	s.refused(s.call(s.Token, "GET /v1/audit?cursor=9999999999999999999-1", ""), http.StatusBadRequest, "cursor")
	s.refused(s.call(s.Token, "GET /v1/audit?since=yesterday", ""), http.StatusBadRequest, "since")
}

func TestDeliveriesAndSecretsBelongToOneTenant(t *testing.T) {
	s := newSite(t)
	const hook = `"webhook":{"url":"https://hooks.example.com/token"}`
	batch := s.ok("POST /v1/batches", `{`+hook+`,"defaults":{`+hook+`},"jobs":[`+trivial+`,`+trivial+`]}`).id()
	s.finish(s.claim(1)[s.jobsOf(batch)[0]])
	count := func(filter client.DeliveryFilter) (found int) {
		for delivery, err := range s.client.Deliveries(t.Context(), filter) {
			must(delivery, err)
			found++
		}
		return found
	}
	if got := count(client.DeliveryFilter{}); got != 1 {
		t.Errorf("%d events after one job of two", got)
	}
	s.ok("POST /v1/batches/"+batch+"/cancel", "")
	for filter, want := range map[client.DeliveryFilter]int{
		{BatchID: batch}: 3, {JobID: s.jobsOf(batch)[1]}: 1, {Type: jobs.WebhookBatchDone}: 1, {State: jobs.DeliveryFailed}: 0,
	} {
		if got := count(filter); got != want {
			t.Errorf("%+v: %d, want %d", filter, got, want)
		}
	}
	first := s.ok("GET /v1/deliveries?limit=2", "")
	id := first.field("next_cursor").(string)
	if rest := s.ok("GET /v1/deliveries?cursor="+id, ""); len(rest.field("deliveries").([]any)) != 1 {
		t.Errorf("the second page is %s", rest.body)
	}

	_, stranger := s.NewTenant(t, store.Tenant{Name: "stranger"})
	s.refused(s.call(stranger, "GET /v1/deliveries/"+id, ""), http.StatusNotFound, "")
	s.refused(s.call(stranger, "POST /v1/deliveries/"+id+"/redeliver", ""), http.StatusNotFound, "")
	if got := s.call(stranger, "GET /v1/deliveries?batch_id="+batch, "").body; strings.Contains(got, batch) {
		t.Errorf("a stranger sees %s", got)
	}
	_, submitter, err := s.Store.CreateKey(t.Context(), s.Caller.Tenant.ID, "", []store.Scope{store.ScopeSubmit})
	if got := s.call(must(submitter, err), "POST /v1/deliveries/"+id+"/redeliver", ""); got.id() != id || strings.Contains(got.body, "token") {
		t.Errorf("a key that cannot read got %s", got.body)
	}
	s.refused(s.call(submitter, "GET /v1/webhook-secret", ""), http.StatusForbidden, "")
	s.refused(s.call(submitter, "POST /v1/webhook-secret/rotate", ""), http.StatusForbidden, "")

	for range 8 {
		s.ok("POST /v1/webhook-secret/rotate", "")
	}
	s.refused(s.call(s.Token, "POST /v1/webhook-secret/rotate", ""), http.StatusBadRequest, "overlap_seconds")
	if secrets := must(s.client.RotateWebhookSecret(t.Context(), 0)); len(secrets.Retired) > 0 || secrets.Secret != must(s.client.WebhookSecret(t.Context())).Secret {
		t.Errorf("%+v", secrets)
	}
}
