package api_test

import (
	"net/http"
	"strings"
	"testing"

	"example.com/kiln/api"
	"example.com/kiln/jobs"
	"example.com/kiln/store"
	"example.com/kiln/store/secrets"
)

const (
	someBuild = `{"name":"app","dockerfile":"FROM base\nRUN true"}`
	someLogin = `{"username":"ci","password":"hunter2"}`
	// No test here makes kiln dial this registry.
	someRegistry = "127.0.0.1:1"
)

// withSecrets gives a site a key, without which it stores no login.
func withSecrets(config *api.Config) {
	config.Gate.Registries.Secrets = must(secrets.ParseKeyring(secrets.NewKey()))
}

// allowImages gives the fleet a bucket and a registry.
func (s *site) allowImages() {
	must(0, s.Store.SetBucket(s.t.Context(), "file://"+s.t.TempDir()))
	must(0, s.Store.SetRegistryAllow(s.t.Context(), []string{someRegistry}))
}

// fillImages gives the default tenant the image or the login that a route names, since a call may remove it.
func (f filler) fillImages(route string) string {
	s := f.site
	if strings.Contains(route, "images/{name}") {
		id := s.call(f.token, "POST /v1/images", someBuild).id()
		digest := jobs.Digest(nil)
		built := store.Image{ID: store.ImageID(s.Caller.Tenant.ID, "app", digest), Tenant: s.Caller.Tenant.ID, Source: "app", Digest: digest}
		must(0, s.Store.AddBuiltImage(s.t.Context(), "worker", store.Lease{JobID: id}, built))
	}
	if strings.Contains(route, "{registry}") {
		must(s.Store.SetRegistryLogin(s.t.Context(), s.Caller, jobs.RegistryLogin{Registry: someRegistry, Username: "ci"}))
	}
	return strings.NewReplacer("images/{name}", "images/app", "{registry}", someRegistry).Replace(route)
}

func TestBadBuildsAndLoginsAreRefusedByField(t *testing.T) {
	s := newSite(t, withSecrets)
	if got := s.call(s.Token, "POST /v1/images", someBuild); got.status != http.StatusConflict || got.field("type") != jobs.ProblemNoBucket {
		t.Errorf("with no bucket, got %d %s", got.status, got.body)
	}
	s.allowImages()
	for body, field := range map[string]string{
		`{"name":"app"}`: "dockerfile",
		`{"name":"App","dockerfile":"FROM base"}`:                                          "name",
		`{"name":"base","dockerfile":"FROM base"}`:                                         "name",
		`{"name":"app","dockerfile":"FROM base\nONBUILD RUN true"}`:                        "dockerfile",
		`{"name":"app","dockerfile":"FROM registry.example.com/app"}`:                      "dockerfile.from",
		`{"name":"app","dockerfile":"FROM base","network":{"allow":["example.com"]}}`:      "network.allow",
		`{"name":"app","layers":[[{"blob":"` + jobs.Digest([]byte("absent")) + `"}]]}`:     "layers[0][0]",
		`{"name":"app","layers":[["tar"]],"config":{"env":["NO_VALUE"]}}`:                  "config.env[0]",
		`{"name":"app","dockerfile":"FROM base\nRUN true","limits":{"memory_mb":9999999}}`: "limits.memory_mb",
	} {
		s.refused(s.call(s.Token, "POST /v1/images", body), http.StatusBadRequest, field)
	}
	_, other := s.NewTenant(t, store.Tenant{Name: "other"})
	s.refused(s.call(other, "POST /v1/images", `{"name":"app","dockerfile":"FROM base","shared":true}`), http.StatusForbidden, "shared")

	s.refused(s.call(s.Token, "PUT /v1/registries/registry.example.com", someLogin), http.StatusBadRequest, "registry")
	s.refused(s.call(s.Token, "PUT /v1/registries/"+someRegistry, `{"username":"ci"}`), http.StatusBadRequest, "password")
	if got := s.ok("PUT /v1/registries/"+someRegistry, someLogin).body + s.ok("GET /v1/audit", "").body; strings.Contains(got, "hunter2") {
		t.Errorf("the password shows in %s", got)
	}
}
