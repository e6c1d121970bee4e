package api_test

import (
	"net/http"
	"testing"
)

func TestNoPartOfAQueryIsPassedOver(t *testing.T) {
	s := newSite(t)
	for query, field := range map[string]string{"name=100%": "", "name=a;b": "", "limit=1&limit=x": "limit", "state=done&state=queued": "state"} {
		s.refused(s.call(s.Token, "GET /v1/jobs?"+query, ""), http.StatusBadRequest, field)
	}
	s.ok("GET /v1/jobs?limit=1&limit=1", "")
	s.ok("GET /v1/audit?kind=submitted&kind=finished", "")
}
