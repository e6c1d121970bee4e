package api_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"iter"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/kiln/api"
	"example.com/kiln/client"
	"example.com/kiln/jobs"
	"example.com/kiln/store"
	"example.com/kiln/store/storetest"
)

func TestStreamsFollowInTheirOrderAcrossARestart(t *testing.T) {
	s := newSite(t)
	batch := s.ok("POST /v1/batches", batchOf(3)).id()
	ids, leases := s.jobsOf(batch), s.claim(3)
	inOrder, stopInOrder := iter.Pull2(s.client.Results(t.Context(), batch))
	defer stopInOrder()
	asFinished, stopAsFinished := iter.Pull2(s.client.ResultsAsFinished(t.Context(), batch, ""))
	defer stopAsFinished()
	expect := func(next func() (client.BatchResult, error, bool), index int) (cursor string) {
		t.Helper()
		line, err, _ := next()
		if err != nil || line.Index != index || line.Result.ID != ids[index] || string(line.Result.StdoutBytes()) != output {
			t.Fatalf("want job %d, got %+v, %v", index, line, err)
		}
		return line.Cursor
	}

	s.finish(leases[ids[2]])
	cursor := expect(asFinished, 2)
	s.finish(leases[ids[0]])
	expect(asFinished, 0)
	expect(inOrder, 0)
	snapshot := s.ok("GET /v1/batches/"+batch+"/results", "").body
	if lines := strings.Split(snapshot, "\n"); len(lines) != 4 || strings.Contains(lines[1], "status") || strings.Contains(snapshot, "\u2028") {
		t.Errorf("got %q", lines)
	}

	s.stop()
	s.finish(leases[ids[1]])
	s.serve(must(api.Listen(strings.TrimPrefix(s.url, "http://"), "", "")))
	expect(asFinished, 1)
	expect(inOrder, 1)
	expect(inOrder, 2)
	for _, next := range []func() (client.BatchResult, error, bool){inOrder, asFinished} {
		if line, err, more := next(); more {
			t.Errorf("after the end came %+v, %v", line, err)
		}
	}

	var rest []int
	for line, err := range s.client.ResultsAsFinished(t.Context(), batch, cursor) {
		rest = append(rest, must(line, err).Index)
	}
	if !slices.Equal(rest, []int{0, 1}) {
		t.Errorf("after the first cursor came %v", rest)
	}
}

func TestAWaitEndsWithItsJob(t *testing.T) {
	s := newSite(t)
	batch := s.ok("POST /v1/batches", batchOf(1)).id()
	job := s.jobsOf(batch)[0]
	answers := make(chan answer)
	for _, path := range []string{"/v1/jobs/" + job, "/v1/batches/" + batch} {
		go func() { answers <- s.call(s.Token, "GET "+path+"?wait=10m", "") }()
	}
	s.finish(s.claim(1)[job])
	for range 2 {
		if got := <-answers; got.field("state") != "done" {
			t.Errorf("got %d %s", got.status, got.body)
		}
	}
}

func TestBytesDownloadExactlyAndNeverRender(t *testing.T) {
	s := newSite(t)
	_, job := s.seed()
	for _, part := range []string{"stdout", "stderr", "artifacts/" + url.PathEscape(artifactPath)} {
		got := s.ok("GET /v1/jobs/"+job+"/"+part, "", "Accept", "text/html")
		if got.body != output || got.header.Get("Content-Type") != "application/octet-stream" ||
			got.header.Get("X-Content-Type-Options") != "nosniff" || !strings.HasPrefix(got.header.Get("Content-Disposition"), "attachment") {
			t.Errorf("%s: got %q with %v", part, got.body, got.header)
		}
	}
	if data, err := s.client.Artifact(t.Context(), job, artifactPath); string(data) != output {
		t.Errorf("got %q, %v", data, err)
	}
	s.refused(s.call(s.Token, "GET /v1/jobs/"+job+"/artifacts/other", ""), http.StatusNotFound, "")
	s.refused(s.call(s.Token, "GET /v1/jobs/"+s.ok("POST /v1/jobs", trivial).id()+"/stdout", ""), http.StatusConflict, "")
}

func TestASearchGoesOnUntilItFindsAJob(t *testing.T) {
	s := newSite(t)
	_, done := s.seed()
	must(storetest.Connect(t, s.OwnerURL).Exec(t.Context(), `
		insert into jobs (id, tenant_id, position, name, spec)
		select ('f' || lpad(to_hex(n), 31, '0'))::uuid, $1, 0, '', '{}' from generate_series(1, $2::integer) n`, s.Caller.Tenant.ID, store.MaxSearchedJobs))
	if page := s.ok("GET /v1/jobs?verdict=passed", ""); !strings.Contains(page.body, done) {
		t.Errorf("the first page is %s", page.body)
	}
}

func TestListsPageAndFilter(t *testing.T) {
	s := newSite(t)
	_, done := s.seed()
	batch := s.ok("POST /v1/batches", batchOf(230)).id()
	list := func(filter client.JobFilter) (ids []string) {
		for result, err := range s.client.Jobs(t.Context(), filter) {
			ids = append(ids, must(result, err).ID)
		}
		slices.Reverse(ids)
		return ids
	}
	if queued := s.jobsOf(batch); len(queued) != 230 || !slices.Equal(list(client.JobFilter{BatchID: batch}), queued) ||
		!slices.Equal(list(client.JobFilter{}), append([]string{done}, queued...)) {
		t.Error("the lists are not the jobs, newest first")
	}
	if passed := list(client.JobFilter{Verdict: jobs.VerdictPassed}); !slices.Equal(passed, []string{done}) {
		t.Errorf("got %v", passed)
	}
	cursor := s.ok("GET /v1/batches?limit=1", "").field("next_cursor").(string)
	if last := s.ok("GET /v1/batches?limit=1&cursor="+cursor, ""); last.field("next_cursor") != nil || !strings.Contains(last.body, `"passed":1`) {
		t.Errorf("got %s", last.body)
	}
}

func TestWithoutRedisTheServerIsNotReadyAndStillAdmits(t *testing.T) {
	s := newSite(t)
	s.Redis.Stop()
	s.refused(s.call("", "GET /readyz", ""), http.StatusServiceUnavailable, "")
	s.ok("GET /healthz", "")
	s.ok("POST /v1/jobs", trivial)
}

func TestTLS(t *testing.T) {
	s := newSite(t)
	// The standard library's test server lends its certificate for 127.0.0.1.
	lender := httptest.NewTLSServer(nil)
	lender.Close()
	pair, file := lender.TLS.Certificates[0], filepath.Join(t.TempDir(), "both.pem")
	if err := os.WriteFile(file, slices.Concat(
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(pair.PrivateKey))}),
	), 0o600); err != nil {
		t.Fatal(err)
	}
	s.serve(must(api.Listen("127.0.0.1:0", file, file)))

	if _, err := must(client.New(client.Config{URL: s.url, Token: s.Token})).Languages(t.Context()); !errors.As(err, new(*tls.CertificateVerificationError)) {
		t.Errorf("an unknown certificate gave %v", err)
	}
	s.http = lender.Client()
	s.http.Transport.(*http.Transport).ForceAttemptHTTP2 = true
	s.client = must(client.New(client.Config{URL: s.url, Token: s.Token, HTTPClient: s.http}))
	if ids := s.jobsOf(s.ok("POST /v1/batches", batchOf(2)).id()); len(ids) != 2 {
		t.Errorf("got %v", ids)
	}
}
