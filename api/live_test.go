package api_test

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"example.com/kiln/jobs"
)

// These tests have no worker. Those of cmd/kiln reach real processes, files and ports.

var isLiveRoute = regexp.MustCompile(`sandboxes/\{id\}/(processes|files|ports)`).MatchString

var liveBodies = map[string]string{
	"POST /v1/sandboxes/{id}/processes":              trivial,
	"POST /v1/sandboxes/{id}/processes/{pid}/signal": `{"signal":"SIGINT"}`,
	"POST /v1/sandboxes/{id}/processes/{pid}/resize": `{"rows":24,"columns":80}`,
}

// fillLive points a route at a sandbox that has ended, which only its owner may learn.
func (f filler) fillLive(route string) string {
	id := f.site.call(f.token, "POST /v1/sandboxes", "{}").id()
	f.site.call(f.token, "DELETE /v1/sandboxes/"+id, "")
	switch {
	case strings.HasSuffix(route, "/move"):
		route += "?path=a&to=b"
	case strings.Contains(route, "/files"):
		route += "?path=a"
	}
	return strings.NewReplacer("{id}", id, "{pid}", "7", "{port}", "8000").Replace(route)
}

func statusWhenAllowed(route string) int {
	if isLiveRoute(route) {
		return http.StatusGone
	}
	return http.StatusOK
}

func TestLiveCallsAreCheckedBeforeAWorkerIsNeeded(t *testing.T) {
	s := newSite(t)
	sandbox := " /v1/sandboxes/" + s.ok("POST /v1/sandboxes", "{}").id()
	for _, test := range []struct{ route, body, field string }{
		{"POST /processes", `{}`, "command"},
		{"POST /processes", `{"command":["a\u0000"]}`, "command[0]"},
		{"POST /processes", `{"command":["a"],"stdn":true}`, "stdn"},
		{"POST /processes", `{"command":["a"],"env":{"a=":""}}`, `env["a="]`},
		{"POST /processes", `{"command":["a"],"wall_seconds":1e30}`, "wall_seconds"},
		{"POST /processes", `{"command":["a"],"terminal":{"rows":65536,"columns":1}}`, "terminal.rows"},
		{"POST /processes/7/resize", `{"rows":1}`, "columns"},
		{"GET /processes/-1", "", "pid"},
		{"GET /files", "", "path"},
		{"GET /files?path=a%00", "", "path"},
		{"DELETE /files?path=" + strings.Repeat("a", 4096), "", "path"},
		{"POST /files/move?path=a", "", "to"},
		{"GET /ports/65536/", "", "port"},
	} {
		s.refused(s.call(s.Token, strings.Replace(test.route, " ", sandbox, 1), test.body), http.StatusBadRequest, test.field)
	}
	s.refused(s.call(s.Token, "POST"+sandbox+"/processes/7/stdin", strings.Repeat("a", jobs.MaxInputBytes+1)), http.StatusRequestEntityTooLarge, "")
	for _, id := range []string{"nonsense", s.ok("POST /v1/jobs", trivial).id()} {
		s.refused(s.call(s.Token, "GET /v1/sandboxes/"+id+"/processes", ""), http.StatusNotFound, "")
	}
	queued := s.call(s.Token, "GET"+sandbox+"/processes", "")
	s.refused(queued, http.StatusServiceUnavailable, "")
	if !strings.Contains(queued.body, "waiting for a worker") || queued.header.Get("Retry-After") == "" {
		t.Errorf("a queued sandbox answers %v %s", queued.header, queued.body)
	}
}
