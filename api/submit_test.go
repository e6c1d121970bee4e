package api_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/kiln/api"
	"example.com/kiln/client"
	"example.com/kiln/jobs"
	"example.com/kiln/store"
)

func (s *site) countJobs() (count int) {
	for _, err := range s.client.Jobs(s.t.Context(), client.JobFilter{}) {
		count = must(count+1, err)
	}
	return count
}

func TestBadInputIsAProblemThatNamesTheField(t *testing.T) {
	s := newSite(t)
	batch := "/v1/batches/" + s.ok("POST /v1/batches", batchOf(1)).id()
	for _, test := range []struct{ route, body, field string }{
		{"POST /v1/jobs", "", ""},
		{"POST /v1/jobs", "[]", ""},
		{"POST /v1/jobs", trivial + trivial, ""},
		{"POST /v1/jobs", `{"lnguage":"python"}`, "lnguage"},
		{"POST /v1/jobs", `{"language":"cobol","code":""}`, "language"},
		{"POST /v1/jobs", "{\"language\":\"python\",\"code\":\"\xff\"}", "code"},
		{"POST /v1/jobs", "\ufeff{\"language\":\"python\",\"code\":\"\xff\"}", "code"},
		{"POST /v1/jobs", `{"command":["x"],"files":{"/etc/x":""}}`, `files["/etc/x"]`},
		{"POST /v1/jobs", `{"command":["x"],"limits":{"memory_mb":1e9}}`, "limits.memory_mb"},
		{"POST /v1/jobs?wait=soon", trivial, "wait"},
		{"POST /v1/jobs?wait=-1s", trivial, "wait"},
		{"POST /v1/batches", "", ""},
		{"POST /v1/batches", `{"jobs":[]}`, "jobs"},
		{"POST /v1/batches", `{"jobs":[` + trivial + `,{"command":[]}]}`, "jobs[1].command"},
		{"GET /v1/jobs?stat=done", "", "stat"},
		{"GET /v1/jobs?state=over", "", "state"},
		{"GET /v1/jobs?limit=0", "", "limit"},
		{"GET /v1/jobs?cursor=%00", "", "cursor"},
		{"GET /v1/jobs?cursor=&verdict=", "", "verdict"},
		{"GET /v1/usage?since=", "", "since"},
		{"POST /v1/jobs?wait=", trivial, "wait"},
		{"GET /v1/usage?since=today", "", "since"},
		{"GET " + batch + "/results?order=random", "", "order"},
		{"GET " + batch + "/results?cursor=2", "", "cursor"},
	} {
		s.refused(s.call(s.Token, test.route, test.body), http.StatusBadRequest, test.field)
	}
	s.refused(s.call(s.Token, "GET /v1/jobs/%00%ff", ""), http.StatusNotFound, "")
	s.refused(s.call(s.Token, "GET /v2/jobs", ""), http.StatusNotFound, "")
	s.refused(s.call(s.Token, "DELETE /v1/jobs", ""), http.StatusMethodNotAllowed, "")
	if count := s.countJobs(); count != 1 {
		t.Errorf("%d jobs were admitted", count-1)
	}
}

func TestBodiesAsCurlAndEditorsSendThem(t *testing.T) {
	s := newSite(t)
	for route, body := range bodies {
		s.ok(route+"?wait=0", "\ufeff"+body+"\r\n", "Content-Type", "application/x-www-form-urlencoded", "Accept", "text/html")
		s.ok(route, "\xff\xfe"+strings.Join(strings.Split(body, ""), "\x00")+"\x00")
	}
	got := s.ok("POST /v1/jobs?wait=0.01", `{"name":"a\u0000","metadata":{"n":12345678901234567890},"command":["x"],"stdin":null,"limits":null}`)
	if got.field("state") != "queued" || got.field("status") != nil || got.field("name") != "a\x00" || !strings.Contains(got.body, "12345678901234567890") {
		t.Errorf("got %s", got.body)
	}
}

func TestConcurrentRepeatsAdmitOnce(t *testing.T) {
	s := newSite(t)
	for route, body := range bodies {
		answers := make([]answer, 16)
		var callers sync.WaitGroup
		for i := range answers {
			callers.Go(func() { answers[i] = s.call(s.Token, route, body, "Idempotency-Key", route) })
		}
		callers.Wait()
		for _, got := range answers {
			if got.status != http.StatusOK || got.id() != answers[0].id() {
				t.Errorf("%s: got %d %s", route, got.status, got.body)
			}
		}
		s.refused(s.call(s.Token, route, strings.Replace(body, "true", "false", 1), "Idempotency-Key", route), http.StatusConflict, "idempotency_key")
	}
	if count := s.countJobs(); count != 2 {
		t.Errorf("%d jobs were admitted", count)
	}
}

func TestOverTheCapABatchIsRefusedWholeWithRetryAfter(t *testing.T) {
	s := newSite(t)
	_, s.Token = s.NewTenant(t, store.Tenant{Name: "capped", MaxQueued: 3})
	first := s.ok("POST /v1/batches", batchOf(2)).id()
	got := s.call(s.Token, "POST /v1/batches", batchOf(2))
	s.refused(got, http.StatusTooManyRequests, "")
	if got.header.Get("Retry-After") == "" {
		t.Error("there is no Retry-After")
	}
	if list := s.ok("GET /v1/jobs", "").field("jobs").([]any); len(list) != 2 {
		t.Errorf("%d jobs were admitted", len(list))
	}
	s.ok("POST /v1/batches/"+first+"/cancel", "")
	s.ok("POST /v1/batches", batchOf(3))
}

// sendPartly sends a request's head and the start of its body, and then nothing.
func (s *site) sendPartly(route string, length int, start string) answer {
	conn := must(net.Dial("tcp", strings.TrimPrefix(s.url, "http://")))
	defer conn.Close()
	fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: kiln\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n%s", route, s.Token, length, start)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		panic(err)
	}
	defer response.Body.Close()
	return answer{status: response.StatusCode, header: response.Header, body: string(must(io.ReadAll(response.Body)))}
}

func TestAnOversizeBodyIsRefusedUnread(t *testing.T) {
	s := newSite(t)
	for route, limit := range map[string]int{"POST /v1/jobs": jobs.MaxJobBytes, "POST /v1/batches": jobs.MaxBatchBytes, "PUT /v1/blobs": 256 << 20} {
		s.refused(s.sendPartly(route, limit+1, ""), http.StatusRequestEntityTooLarge, "")
	}
}

type endless struct{}

func (endless) Read(buffer []byte) (int, error) {
	return copy(buffer, strings.Repeat("x", len(buffer))), nil
}

func TestAJobOfUnstatedLengthIsCutOff(t *testing.T) {
	s := newSite(t)
	request := must(http.NewRequestWithContext(t.Context(), http.MethodPost, s.url+"/v1/jobs", io.MultiReader(strings.NewReader(`{"code":"`), endless{})))
	request.Header.Set("Authorization", "Bearer "+s.Token)
	s.refused(s.send(request), http.StatusRequestEntityTooLarge, "")
}

func TestAStalledBodyTimesOutAndAWaitDoesNot(t *testing.T) {
	const stall = 500 * time.Millisecond
	s := newSite(t, func(config *api.Config) { config.MaxStall = stall })
	s.refused(s.sendPartly("POST /v1/jobs", 100, `{"code"`), http.StatusRequestTimeout, "")
	s.refused(s.sendPartly("POST /v1/batches", 100, `{"jobs"`), http.StatusRequestTimeout, "")
	if got := s.ok("POST /v1/batches?wait="+(2*stall).String(), batchOf(1)); got.field("state") != "queued" {
		t.Errorf("got %s", got.body)
	}
}
