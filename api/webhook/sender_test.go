package webhook_test

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"example.com/kiln/api/webhook"
	"example.com/kiln/cmd/kiln/kilntest"
	"example.com/kiln/jobs"
	"example.com/kiln/sandbox/egress"
	"example.com/kiln/store"
	"example.com/kiln/store/storetest"
)

func TestEveryTryIsTheSameEventUntilOneIsTaken(t *testing.T) {
	r := newRig(t)
	statuses := []int{503, 404, 400, 307, 204}
	v := r.receive(func(w http.ResponseWriter, _ *http.Request, nth int) {
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(statuses[nth-1])
	})
	r.send()
	job := r.event(strings.Replace(v.URL, "//", "//me:hidden@", 1) + "/hook")
	delivery, calls := r.await(job, jobs.DeliveryDelivered, len(statuses)), v.calls()

	secret := must(r.Store.WebhookSecret(t.Context(), r.Caller.Tenant.ID))
	for i, c := range calls {
		if c.path != "/hook" || c.header.Get("Webhook-Id") != delivery.ID || !bytes.Equal(c.body, calls[0].body) || !c.signedWith(secret) ||
			c.header.Get("Authorization") != "Basic bWU6aGlkZGVu" || delivery.History[i].Status != statuses[i] {
			t.Errorf("try %d: %s %v %s; history %+v", i+1, c.path, c.header, c.body, delivery.History[i])
		}
	}
	if strings.Contains(delivery.URL, "hidden") {
		t.Errorf("the history shows %s", delivery.URL)
	}
	var event struct {
		Type      string
		Timestamp time.Time
		Data      any
	}
	var want any
	result := must(r.Store.Result(t.Context(), r.Caller.Tenant.ID, job))
	must(0, json.Unmarshal(calls[0].body, &event))
	must(0, json.Unmarshal(must(json.Marshal(result)), &want))
	if diff := cmp.Diff(want, event.Data); diff != "" || event.Type != "job.done" || !event.Timestamp.Equal(result.FinishedAt) {
		t.Errorf("%s\n%s", calls[0].body, diff)
	}
}

func TestManySendersSendEachEventOnce(t *testing.T) {
	r := newRig(t)
	v := r.receive(nil)
	for range 3 {
		r.send()
	}
	const count = 200
	batch := r.admit(v.URL+"/batch", append(slices.Repeat([]string{v.URL}, count), "", "")...)
	ids := r.finish(batch)
	r.finish(batch)
	kilntest.Eventually(t, "all are taken", func() bool { return len(r.deliveries(store.DeliveryFilter{State: jobs.DeliveryPending})) == 0 })

	var got []string
	for _, c := range v.calls() {
		var event struct {
			Type string
			Data jobs.BatchStatus
		}
		must(0, json.Unmarshal(c.body, &event))
		got = append(got, event.Data.ID)
		if (event.Type == "batch.done") != (c.path == "/batch" && event.Data.Done == count+2) {
			t.Errorf("%s got %s", c.path, c.body)
		}
	}
	if want := slices.Concat(ids[:count], []string{batch}); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		t.Errorf("got %d events, want each of %d once", len(got), len(want))
	}
}

func TestAHangingReceiverDelaysNobodyElse(t *testing.T) {
	r := newRig(t)
	r.send()
	dead, live := r.receive(hang), r.receive(nil)
	r.finish(r.admit("", slices.Repeat([]string{dead.URL}, 1000)...))
	kilntest.Eventually(t, "the dead receiver is called", func() bool { return len(dead.calls()) > 0 })
	r.await(r.event(live.URL), jobs.DeliveryDelivered, 1)
	if calls := len(dead.calls()); calls > 8 {
		t.Errorf("%d tries at once", calls)
	}
}

func TestRetryAfterIsHonouredAndARedeliveryOverridesIt(t *testing.T) {
	r := newRig(t)
	v := r.receive(func(w http.ResponseWriter, _ *http.Request, nth int) {
		if nth == 1 {
			w.Header().Set("Retry-After", "7200")
			w.WriteHeader(http.StatusTooManyRequests)
		}
	})
	r.send()
	job := r.event(v.URL)
	delivery := r.await(job, jobs.DeliveryPending, 1)
	if pause := delivery.NextTryAt.Sub(delivery.History[0].Time); pause < 2*time.Hour || pause > 3*time.Hour {
		t.Errorf("the next try is in %s", pause)
	}

	// Retention waits for the event, and takes the history with the result.
	purge := func() {
		for must(r.Store.Purge(t.Context(), store.Retention{Results: time.Microsecond})) > 0 {
		}
	}
	purge()
	must(r.Store.Redeliver(t.Context(), r.Caller.Tenant.ID, "test", delivery.ID))
	r.await(job, jobs.DeliveryDelivered, 2)
	purge()
	if _, err := r.Store.Result(t.Context(), r.Caller.Tenant.ID, job); err == nil || len(r.deliveries(store.DeliveryFilter{})) > 0 {
		t.Error("retention left the result or its delivery")
	}
}

func TestAnEventIsGivenUpWhenItIsOldAndCanStartAgain(t *testing.T) {
	r := newRig(t)
	var takeFrom atomic.Int64
	v := r.receive(func(w http.ResponseWriter, _ *http.Request, nth int) {
		if from := takeFrom.Load(); from == 0 || int64(nth) < from {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	job := r.event(v.URL)
	must(storetest.Connect(t, r.DatabaseURL).Exec(t.Context(), "update deliveries set wanted_at = wanted_at - interval '4 days'"))
	r.send()
	delivery := r.await(job, jobs.DeliveryFailed, 1)
	takeFrom.Store(4)
	must(r.Store.Redeliver(t.Context(), r.Caller.Tenant.ID, "test", delivery.ID))
	r.await(job, jobs.DeliveryDelivered, 4)
	counts := must(r.Store.Stats(t.Context())).Counts
	for result, want := range map[string]int64{"gave_up": 1, "will_retry": 2, "delivered": 1} {
		if got := counts["webhook_tries_total/"+result]; got != want {
			t.Errorf("%s: counted %d, want %d", result, got, want)
		}
	}
}

func TestFailuresAreExplainedAndRepliesBounded(t *testing.T) {
	r := newRig(t)
	notHTTP := r.receive(func(w http.ResponseWriter, _ *http.Request, _ int) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		_, _ = conn.Write([]byte("PRIVATE banner\r\n"))
		conn.Close()
	})
	endless := r.receive(func(w http.ResponseWriter, _ *http.Request, _ int) {
		for err := error(nil); err == nil; {
			_, err = w.Write(make([]byte, 4096))
		}
	})
	untrusted := httptest.NewTLSServer(http.NotFoundHandler())
	defer untrusted.Close()
	slowly := func(c *webhook.Config) { c.Schedule.First, c.Schedule.Longest = time.Hour, time.Hour }

	stop := r.send(slowly)
	r.await(r.event(endless.URL), jobs.DeliveryDelivered, 1)
	expect := func(url, want string) {
		t.Helper()
		if got := r.await(r.event(url), jobs.DeliveryPending, 1).History[0].Error; !strings.Contains(got, want) || strings.Contains(got, "PRIVATE") {
			t.Errorf("%s: got %q, want %q", url, got, want)
		}
	}
	expect(notHTTP.URL, "not valid HTTP")
	expect(untrusted.URL, "certificate")
	stop()
	stop = r.send(slowly, func(c *webhook.Config) { c.Timeout = 100 * time.Millisecond })
	expect(r.receive(hang).URL, "did not answer")
	stop()

	// The policy applies to the address that is dialled, whatever admission let through.
	guarded := r.receive(nil)
	r.send(slowly, func(c *webhook.Config) { c.Policy = egress.AddressPolicy{} })
	expect(guarded.URL, "--webhook-allow 127.0.0.1/32")
	expect(strings.Replace(guarded.URL, "127.0.0.1", "localhost", 1), "--webhook-allow")
	if len(guarded.calls()) > 0 {
		t.Error("a denied address was called")
	}
}

func TestALostSendersEventGoesToAnotherAndItsLateResultIsOnlyHistory(t *testing.T) {
	r := newRig(t)
	v := r.receive(nil)
	job, due := r.event(v.URL), map[store.Receiver]int{}
	due[must(r.Store.DueReceivers(t.Context(), 1))[0]] = 1
	lost := must(r.Store.ClaimDeliveries(t.Context(), due, time.Millisecond))[0]
	r.send()
	r.await(job, jobs.DeliveryDelivered, 1)
	must(0, r.Store.RenewDeliveries(t.Context(), map[string]int32{lost.ID: lost.Fence}, time.Hour))
	must(0, r.Store.RecordDelivery(t.Context(), lost, store.DeliveryResult{State: jobs.DeliveryPending, Try: jobs.DeliveryTry{Try: 1, Error: "late"}}))
	if got := r.deliveries(store.DeliveryFilter{})[0]; got.State != jobs.DeliveryDelivered || got.Tries != 2 || len(got.History) != 2 {
		t.Errorf("%+v", got)
	}
}

func TestASlowTryKeepsItsLeaseAndAStoppingSenderHandsItOn(t *testing.T) {
	r := newRig(t)
	v := r.receive(func(w http.ResponseWriter, request *http.Request, nth int) {
		if nth == 1 {
			hang(w, request, nth)
		}
	})
	stop := r.send(func(c *webhook.Config) { c.Lease = 10 * time.Second })
	job := r.event(v.URL)
	kilntest.Eventually(t, "the receiver is called", func() bool { return len(v.calls()) == 1 })
	lease := r.await(job, jobs.DeliveryPending, 0).NextTryAt
	kilntest.Eventually(t, "the lease is renewed", func() bool { return r.await(job, jobs.DeliveryPending, 0).NextTryAt.After(lease) })
	stop()
	if got := r.await(job, jobs.DeliveryPending, 1); got.Tries != 1 || !strings.Contains(got.History[0].Error, "kiln stopped") {
		t.Errorf("%+v", got)
	}
	r.send()
	r.await(job, jobs.DeliveryDelivered, 2)
}

func TestARotatedSecretSignsUntilItsOverlapEnds(t *testing.T) {
	r := newRig(t)
	v := r.receive(nil)
	r.send()
	other, _ := r.NewTenant(t, store.Tenant{Name: "other"})
	secrets := []string{must(r.Store.WebhookSecret(t.Context(), other.Tenant.ID)), must(r.Store.WebhookSecret(t.Context(), r.Caller.Tenant.ID))}
	for i, step := range []struct {
		overlap time.Duration
		valid   []bool
	}{
		{time.Hour, []bool{false, true, true}},
		{time.Hour, []bool{false, true, true, true}},
		{0, []bool{false, false, false, false, true}},
	} {
		secrets = append(secrets, must(r.Store.RotateWebhookSecret(t.Context(), r.Caller, step.overlap)).Secret)
		r.await(r.event(v.URL), jobs.DeliveryDelivered, 1)
		for j, secret := range secrets {
			if got := v.calls()[i].signedWith(secret); got != step.valid[j] {
				t.Errorf("after rotation %d, secret %d verifies: %v", i+1, j, got)
			}
		}
	}
}

func TestRepeatedIncidentsAlertTheOperatorOnce(t *testing.T) {
	r := newRig(t)
	v := r.receive(nil)
	r.send(func(c *webhook.Config) { c.Policy = egress.AddressPolicy{} })
	policy := store.AlertPolicy{Window: time.Hour, Every: time.Hour, Webhook: v.URL, Thresholds: map[jobs.AlertCause]int64{
		jobs.CauseTimeouts: 3, jobs.CauseKills: 0, jobs.CauseEgressDenials: 5,
	}}
	killed := func(reason string) jobs.AuditEvent {
		return jobs.AuditEvent{Kind: jobs.AuditKilled, Detail: map[string]any{"reason": reason}}
	}
	expect := func(want ...jobs.AlertCause) {
		t.Helper()
		found := make(chan []jobs.Alert)
		for range 4 {
			go func() { found <- must(r.Store.RaiseAlerts(t.Context(), policy)) }()
		}
		var got []jobs.AlertCause
		for _, alert := range slices.Concat(<-found, <-found, <-found, <-found) {
			got = append(got, alert.Cause)
		}
		if !slices.Equal(got, want) {
			t.Errorf("raised %v, want %v", got, want)
		}
	}
	r.finish(r.admit("", "", ""), killed("wall_limit"), killed("cpu_limit"), killed("memory_limit"))
	r.finish(r.admit("", "", ""), killed("interrupted"))
	r.Caller, _ = r.NewTenant(t, store.Tenant{Name: "noisy"})
	r.finish(r.admit("", "", ""), killed("wall_limit"))
	expect()
	r.finish(r.admit("", ""), killed("cpu_limit"))
	expect(jobs.CauseTimeouts)
	r.finish(r.admit("", "", "", ""), killed("wall_limit"), jobs.AuditEvent{Kind: jobs.AuditEgressDenied, Detail: map[string]any{"count": int64(2)}})
	expect(jobs.CauseEgressDenials)
	policy.Every = 0
	expect(jobs.CauseTimeouts)
	expect()

	kilntest.Eventually(t, "the operator has heard", func() bool { return len(v.calls()) == 3 })
	operator := must(r.Store.WebhookSecret(t.Context(), must(r.Store.Tenant(t.Context(), store.DefaultTenant)).ID))
	for _, c := range v.calls() {
		var event struct {
			Type string
			Data jobs.Alert
		}
		must(0, json.Unmarshal(c.body, &event))
		if event.Type != "alert.raised" || event.Data.Tenant != "noisy" || len(event.Data.Jobs) != 3 || !c.signedWith(operator) {
			t.Errorf("%s", c.body)
		}
	}
	logged, _, err := r.Store.SearchAudit(t.Context(), store.AuditQuery{AllTenants: true, Kinds: []jobs.AuditKind{jobs.AuditAlert}}, store.Page{})
	counted := must(r.Store.Stats(t.Context())).Counts["alerts_total/timeouts"]
	if len(must(logged, err)) != 3 || counted != 2 || len(r.deliveries(store.DeliveryFilter{})) > 0 {
		t.Errorf("logged %v, counted %d, and the tenant sees %v", logged, counted, r.deliveries(store.DeliveryFilter{}))
	}
}
