package api_test

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/kiln/api"
	"example.com/kiln/api/admit"
	"example.com/kiln/api/watch"
	"example.com/kiln/client"
	"example.com/kiln/jobs"
	"example.com/kiln/store"
	"example.com/kiln/store/announce"
	"example.com/kiln/store/registries"
	"example.com/kiln/store/storetest"
)

func TestMain(m *testing.M) { storetest.Main(m) }

const trivial = `{"command":["true"]}`

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// site is the real API over a real Postgres and Redis. The test plays the worker.
type site struct {
	*storetest.Env
	t      *testing.T
	config api.Config
	url    string
	stop   func()
	http   *http.Client
	client *client.Client
}

func newSite(t *testing.T, changes ...func(*api.Config)) *site {
	t.Parallel()
	return newLoneSite(t, changes...)
}

// newLoneSite is newSite for a test that measures the whole process.
func newLoneSite(t *testing.T, changes ...func(*api.Config)) *site {
	s := &site{Env: storetest.New(t), t: t, http: &http.Client{Transport: &http.Transport{}}}
	s.config = api.Config{
		Gate: &admit.Gate{
			Store: s.Store, Redis: s.Conn, Bus: s.Bus, Languages: must(jobs.LoadLanguages("")),
			Demand: func(*jobs.Job) (float64, int64) { return 1, 1 << 20 }, Registries: &registries.Access{Store: s.Store},
		},
		Watcher: watch.New(s.Store, s.Conn, s.Bus), Log: slog.New(slog.NewTextHandler(t.Output(), nil)),
	}
	t.Cleanup(s.config.Watcher.Close)
	for _, change := range changes {
		change(&s.config)
	}
	s.serve(must(api.Listen("127.0.0.1:0", "", "")))
	s.client = must(client.New(client.Config{URL: s.url, Token: s.Token, HTTPClient: s.http}))
	return s
}

func (s *site) serve(listener *api.Listener) {
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error)
	go func() { ended <- api.New(s.config).Serve(ctx, listener) }()
	s.url, s.stop = listener.URL(), sync.OnceFunc(func() {
		s.http.CloseIdleConnections()
		cancel()
		if err := <-ended; err != nil {
			s.t.Error(err)
		}
	})
	s.t.Cleanup(s.stop)
}

type answer struct {
	status int
	header http.Header
	body   string
}

func (a answer) field(name string) any {
	var object map[string]any
	_ = json.Unmarshal([]byte(a.body), &object)
	return object[name]
}

func (a answer) id() string { id, _ := a.field("id").(string); return id }

// call sends "METHOD /path". headers are pairs of name and value.
func (s *site) call(token, route, body string, headers ...string) answer {
	method, path, _ := strings.Cut(route, " ")
	request := must(http.NewRequestWithContext(s.t.Context(), method, s.url+path, strings.NewReader(body)))
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	return s.send(request)
}

func (s *site) send(request *http.Request) answer {
	response, err := s.http.Do(request)
	if err != nil {
		panic(err)
	}
	defer response.Body.Close()
	return answer{status: response.StatusCode, header: response.Header, body: string(must(io.ReadAll(response.Body)))}
}

func (s *site) ok(route, body string, headers ...string) answer {
	s.t.Helper()
	got := s.call(s.Token, route, body, headers...)
	if got.status != http.StatusOK {
		s.t.Fatalf("%s: %d %s", route, got.status, got.body)
	}
	return got
}

// refused checks that an answer is a problem document with that status and field.
func (s *site) refused(got answer, status int, field string) {
	s.t.Helper()
	var problem jobs.Problem
	err := json.Unmarshal([]byte(got.body), &problem)
	if err != nil || got.status != status || problem.Status != status || problem.Field != field || problem.Title == "" || problem.Detail == "" ||
		got.header.Get("Content-Type") != "application/problem+json" {
		s.t.Errorf("want %d on %q, got %d %s %s", status, field, got.status, got.header.Get("Content-Type"), got.body)
	}
}

func batchOf(count int) string {
	return `{"name":"b","jobs":[` + strings.TrimSuffix(strings.Repeat(trivial+",", count), ",") + "]}"
}

// claim takes the next jobs of the queue, by id.
func (s *site) claim(count int) map[string]store.Lease {
	ctx := s.t.Context()
	var picks []store.Pick
	for _, lane := range must(s.Store.Backlog(ctx)).Lanes {
		for range count {
			picks = append(picks, store.Pick{Lane: lane.ID, Route: "r"})
		}
	}
	_, round, err := s.Store.Window(ctx)
	var requests []store.ClaimRequest
	for _, job := range must(s.Store.Release(ctx, must(round, err), picks)) {
		if job.JobID != "" {
			requests = append(requests, store.ClaimRequest{JobID: job.JobID, Route: "r"})
		}
	}
	leases := map[string]store.Lease{}
	for _, claim := range must(s.Store.Claim(ctx, "w", time.Hour, requests)) {
		leases[claim.JobID] = claim.Lease
	}
	return leases
}

// What every job leaves in these tests: bytes that are no text, and markup.
const (
	output       = "<script>alert(1)</script>\x00\xff\u2028\n"
	artifactPath = `out/a b?#%"é.html`
)

func (s *site) finish(lease store.Lease) {
	outcome := jobs.Outcome{Artifacts: []jobs.Artifact{{Path: artifactPath, Size: int64(len(output))}}}
	outcome.Status, outcome.Verdict, outcome.Usage.WallMS = jobs.StatusOK, jobs.VerdictPassed, 7
	outcome.SetOutput([]byte(output), []byte(output))
	completion := store.Completion{Lease: lease, Outcome: outcome, Artifacts: [][]byte{[]byte(output)}}
	announce.Finished(s.Bus, must(s.Store.Finish(s.t.Context(), "w", []store.Completion{completion})))
}

// jobsOf returns the ids of a batch's jobs, in input order.
func (s *site) jobsOf(batch string) (ids []string) {
	for line, err := range s.client.ResultsSoFar(s.t.Context(), batch) {
		ids = append(ids, must(line, err).Result.ID)
	}
	return ids
}
