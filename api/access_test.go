package api_test

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"example.com/kiln/client"
	"example.com/kiln/jobs"
	"example.com/kiln/store"
)

const (
	public store.Scope = "public"
	anyKey store.Scope = "any key"
)

// routes is the public surface, with who may use it. None of it may disappear.
var routes = map[string]store.Scope{
	"POST /v1/jobs":                      store.ScopeSubmit,
	"GET /v1/jobs":                       store.ScopeRead,
	"GET /v1/jobs/{id}":                  store.ScopeRead,
	"POST /v1/jobs/{id}/cancel":          store.ScopeSubmit,
	"GET /v1/jobs/{id}/audit":            store.ScopeRead,
	"GET /v1/jobs/{id}/stdout":           store.ScopeRead,
	"GET /v1/jobs/{id}/stderr":           store.ScopeRead,
	"GET /v1/jobs/{id}/artifacts/{path}": store.ScopeRead,
	"POST /v1/batches":                   store.ScopeSubmit,
	"GET /v1/batches":                    store.ScopeRead,
	"GET /v1/batches/{id}":               store.ScopeRead,
	"POST /v1/batches/{id}/cancel":       store.ScopeSubmit,
	"GET /v1/batches/{id}/results":       store.ScopeRead,
	"PUT /v1/blobs":                      store.ScopeSubmit,
	"HEAD /v1/blobs/{digest}":            store.ScopeSubmit,
	"GET /v1/usage":                      store.ScopeRead,
	"GET /v1/languages":                  anyKey,
	"GET /v1/jobs/{id}/events":           store.ScopeRead,
	"POST /v1/sandboxes":                 store.ScopeSubmit,
	"POST /v1/sandboxes/{id}/exec":       store.ScopeSubmit,
	"DELETE /v1/sandboxes/{id}":          store.ScopeSubmit,
	"POST /v1/sandboxes/{id}/snapshots":  store.ScopeSubmit,
	"GET /v1/snapshots":                  store.ScopeRead,
	"GET /v1/snapshots/{id}":             store.ScopeRead,
	"DELETE /v1/snapshots/{id}":          store.ScopeSubmit,
	"GET /v1/sandboxes":                  store.ScopeRead,
	"GET /v1/sandboxes/{id}":             store.ScopeRead,
	"POST /v1/sandboxes/{id}/lifetime":   store.ScopeSubmit,
	"GET /v1/audit":                      store.ScopeRead,
	"GET /v1/audit/export":               store.ScopeRead,
	"GET /v1/deliveries":                 store.ScopeRead,
	"GET /v1/deliveries/{id}":            store.ScopeRead,
	"POST /v1/deliveries/{id}/redeliver": store.ScopeSubmit,
	"GET /v1/webhook-secret":             store.ScopeAdmin,
	"POST /v1/webhook-secret/rotate":     store.ScopeAdmin,
	"GET /v1/jobs/{id}/spec":             store.ScopeRead,
	"GET /v1/jobs/{id}/kind":             store.ScopeRead,
	"POST /v1/jobs/{id}/rerun":           store.ScopeSubmit,
	"POST /v1/batches/{id}/rerun":        store.ScopeSubmit,
	"GET /v1/batches/{id}/grid":          store.ScopeRead,
	"GET /v1/batches/{id}/jobs":          store.ScopeRead,
	"GET /v1/blobs/{digest}":             store.ScopeRead,
	"GET /v1/activity":                   store.ScopeRead,
	"GET /v1/workers":                    store.ScopeRead,
	"GET /v1/key":                        anyKey,
	"GET /v1/network":                    anyKey,
	"GET /metrics":                       public,
	"GET /healthz":                       public,
	"GET /readyz":                        public,

	"GET /v1/job-summaries":           store.ScopeRead,
	"GET /v1/jobs/{id}/cases/{index}": store.ScopeRead,
	"GET /v1/pulls":                   store.ScopeRead,

	"POST /v1/rewards":             store.ScopeSubmit,
	"GET /v1/batches/{id}/rewards": store.ScopeRead,

	"POST /v1/images":                  store.ScopeSubmit,
	"GET /v1/images":                   store.ScopeRead,
	"GET /v1/images/{name}":            store.ScopeSubmit,
	"DELETE /v1/images/{name}":         store.ScopeSubmit,
	"GET /v1/registries":               store.ScopeRead,
	"PUT /v1/registries/{registry}":    store.ScopeAdmin,
	"DELETE /v1/registries/{registry}": store.ScopeAdmin,

	"POST /v1/sandboxes/{id}/processes":              store.ScopeSubmit,
	"GET /v1/sandboxes/{id}/processes":               store.ScopeSubmit,
	"GET /v1/sandboxes/{id}/processes/{pid}":         store.ScopeSubmit,
	"GET /v1/sandboxes/{id}/processes/{pid}/events":  store.ScopeSubmit,
	"POST /v1/sandboxes/{id}/processes/{pid}/stdin":  store.ScopeSubmit,
	"POST /v1/sandboxes/{id}/processes/{pid}/signal": store.ScopeSubmit,
	"POST /v1/sandboxes/{id}/processes/{pid}/resize": store.ScopeSubmit,
	"PUT /v1/sandboxes/{id}/files":                   store.ScopeSubmit,
	"GET /v1/sandboxes/{id}/files":                   store.ScopeSubmit,
	"DELETE /v1/sandboxes/{id}/files":                store.ScopeSubmit,
	"GET /v1/sandboxes/{id}/files/stat":              store.ScopeSubmit,
	"GET /v1/sandboxes/{id}/files/list":              store.ScopeSubmit,
	"POST /v1/sandboxes/{id}/files/mkdir":            store.ScopeSubmit,
	"POST /v1/sandboxes/{id}/files/move":             store.ScopeSubmit,
	"GET /v1/sandboxes/{id}/ports/{port}/{path}":     store.ScopeSubmit,
}

func TestEveryRouteIsInTheDocumentAndInTheseTests(t *testing.T) {
	s := newSite(t)
	var document struct{ Paths map[string]map[string]any }
	if err := json.Unmarshal([]byte(s.call("", "GET /openapi.json", "").body), &document); err != nil {
		t.Fatal(err)
	}
	var documented []string
	for path, methods := range document.Paths {
		for method := range methods {
			documented = append(documented, strings.ToUpper(method)+" "+path)
		}
	}
	slices.Sort(documented)
	if diff := cmp.Diff(slices.Sorted(maps.Keys(routes)), documented); diff != "" {
		t.Error(diff)
	}
}

// filler puts the ids of real things into a route.
type filler struct {
	site *site
	// token opens the sandboxes.
	token string
	fixed *strings.Replacer
}

// Replace opens a sandbox for each route that needs one, since a call may close it.
func (f filler) Replace(route string) string {
	if isLiveRoute(route) {
		route = f.fillLive(route)
	}
	if strings.Contains(route, "sandboxes/{id}") {
		route = strings.Replace(route, "{id}", f.site.call(f.token, "POST /v1/sandboxes", "{}").id(), 1)
		if strings.HasSuffix(route, "/exec") || strings.HasSuffix(route, "/snapshots") {
			route += "?wait=1ms"
		}
		if strings.HasSuffix(route, "/lifetime") {
			route += "?seconds=60"
		}
	}
	if strings.Contains(route, "snapshots/{id}") {
		route = strings.Replace(route, "{id}", f.newSnapshot(), 1)
	}
	return f.fixed.Replace(f.fillImages(route))
}

// newSnapshot asks for a snapshot, and adds its row as a worker would.
func (f filler) newSnapshot() string {
	s := f.site
	id, _ := s.call(f.token, f.Replace("POST /v1/sandboxes/{id}/snapshots"), "").field("snapshot").(string)
	step := store.SnapshotStep{Request: jobs.SnapshotRequest{KeepSeconds: 3600}}
	row := store.NewSnapshot{SnapshotRef: store.SnapshotRef{ID: id}, Step: step, Tenant: s.Caller.Tenant.ID}
	return must(id, s.Store.AddSnapshot(s.t.Context(), row))
}

// seed gives the default tenant a finished batch with a delivery, and a blob.
func (s *site) seed() (fill filler, job string) {
	s.allowImages()
	batch := s.ok("POST /v1/batches", `{"webhook":{"url":"https://hooks.example.com"},"jobs":[`+trivial+`]}`).id()
	job = s.jobsOf(batch)[0]
	s.finish(s.claim(1)[job])
	digest := must(s.client.PutBlob(s.t.Context(), []byte("private")))
	var delivery jobs.Delivery
	for found, err := range s.client.Deliveries(s.t.Context(), client.DeliveryFilter{}) {
		delivery = must(found, err)
	}
	_, token, err := s.Store.CreateKey(s.t.Context(), s.Caller.Tenant.ID, "", []store.Scope{store.ScopeSubmit})
	return filler{s, must(token, err), strings.NewReplacer(
		"batches/{id}/jobs", "batches/"+batch+"/jobs?index=0",
		"jobs/{id}", "jobs/"+job, "batches/{id}", "batches/"+batch, "deliveries/{id}", "deliveries/"+delivery.ID,
		"{path}", url.PathEscape(artifactPath), "{digest}", digest, "{index}", "0",
	)}, job
}

var bodies = map[string]string{"POST /v1/jobs": trivial, "POST /v1/batches": batchOf(1)}

func bodyFor(route string) string {
	return bodies[route] + liveBodies[route] + map[string]string{
		"POST /v1/sandboxes": "{}", "POST /v1/sandboxes/{id}/exec": trivial, "POST /v1/images": someBuild, "PUT /v1/registries/{registry}": someLogin,
		"POST /v1/rewards": rewardsOf(`"x = 1"`),
	}[route]
}

func TestEveryRouteChecksTheKeyAndItsScope(t *testing.T) {
	s := newSite(t, withSecrets)
	fill, job := s.seed()
	tokens := map[store.Scope]string{}
	for _, scope := range []store.Scope{store.ScopeSubmit, store.ScopeRead, store.ScopeAdmin} {
		_, token, err := s.Store.CreateKey(t.Context(), s.Caller.Tenant.ID, "", []store.Scope{scope})
		tokens[scope] = must(token, err)
	}
	must(s.Store.RevokeKey(t.Context(), s.Caller.Tenant.ID, s.Caller.Key.ID))

	for route, needed := range routes {
		for scope, token := range tokens {
			want := http.StatusForbidden
			if needed == public || needed == anyKey || needed == scope || scope == store.ScopeAdmin {
				want = statusWhenAllowed(route)
			}
			if got := s.call(token, fill.Replace(route), bodyFor(route)); got.status != want {
				t.Errorf("%s with %s: got %d, want %d: %s", route, scope, got.status, want, got.body)
			}
		}
		for _, token := range []string{"", "kiln_wrong", s.Token} {
			got := s.call(token, fill.Replace(route), bodyFor(route))
			if refused := got.status == http.StatusUnauthorized && got.header.Get("WWW-Authenticate") != ""; refused == (needed == public) {
				t.Errorf("%s with the key %q: got %d", route, token, got.status)
			}
		}
	}
	if got := s.call(tokens[store.ScopeSubmit], "POST /v1/jobs/"+job+"/cancel", ""); strings.Contains(got.body, "script") || got.field("verdict") != nil {
		t.Errorf("a key that may not read got %s", got.body)
	}
}

func TestNoRouteShowsOneTenantAnythingOfAnothers(t *testing.T) {
	s := newSite(t)
	fill, _ := s.seed()
	waiting := s.ok("POST /v1/batches", batchOf(1), "Idempotency-Key", "k").id()
	_, other := s.NewTenant(t, store.Tenant{Name: "other"})

	for route := range routes {
		// Each tenant has a login of its own for a registry.
		if !strings.Contains(route, "{") || route == "PUT /v1/registries/{registry}" {
			continue
		}
		if got := s.call(s.Token, fill.Replace(route), bodyFor(route)); got.status != statusWhenAllowed(route) {
			t.Errorf("%s of the owner: got %d %s", route, got.status, got.body)
		}
		if got := s.call(other, fill.Replace(route), bodyFor(route)); got.status != http.StatusNotFound {
			t.Errorf("%s: got %d %s", route, got.status, got.body)
		}
	}
	for _, query := range []string{"?order=finished", "?follow=true"} {
		s.refused(s.call(other, fill.Replace("GET /v1/batches/{id}/results"+query), ""), http.StatusNotFound, "")
	}
	fill.fillImages("images/{name} {registry}")
	for route, want := range map[string]string{
		"GET /v1/jobs": `{"jobs":[]}`, "GET /v1/jobs?batch_id=" + waiting: `{"jobs":[]}`, "GET /v1/jobs?state=queued": `{"jobs":[]}`,
		"GET /v1/deliveries": `{"deliveries":[]}`, "GET /v1/audit?job_id=" + s.jobsOf(waiting)[0]: `{"events":[]}`,
		"GET /v1/registries": `{"logins":[]}`, "GET /v1/images": `{"images":[]}`,
		"GET /v1/sandboxes": `{"sandboxes":[]}`, "GET /v1/batches": `{"batches":[]}`, "GET /v1/usage": `{"jobs":0,"wall_ms":0,"cpu_ms":0}`,
	} {
		if got := strings.TrimSpace(s.call(other, route, "").body); got != want || strings.TrimSpace(s.ok(route, "").body) == want {
			t.Errorf("%s: got %s", route, got)
		}
	}

	s.refused(s.call(other, "POST /v1/batches/"+waiting+"/cancel", ""), http.StatusNotFound, "")
	s.refused(s.call(other, "POST /v1/jobs/"+s.jobsOf(waiting)[0]+"/cancel", ""), http.StatusNotFound, "")
	if batch := must(s.client.Batch(t.Context(), waiting)); batch.State != jobs.StateQueued {
		t.Errorf("another tenant made the batch %s", batch.State)
	}
	withBlob := fill.Replace(`{"command":["cat"],"stdin":{"blob":"{digest}"}}`)
	s.ok("POST /v1/jobs", withBlob)
	s.refused(s.call(other, "POST /v1/jobs", withBlob), http.StatusBadRequest, "stdin")
	if got := s.call(other, "POST /v1/batches", batchOf(2), "Idempotency-Key", "k"); got.status != http.StatusOK || got.id() == waiting {
		t.Errorf("the same idempotency key gave %d %s", got.status, got.body)
	}
}
