package webhook_test

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"example.com/kiln/api/webhook"
	"example.com/kiln/cmd/kiln/kilntest"
	"example.com/kiln/internal/sleep"
	"example.com/kiln/jobs"
	"example.com/kiln/sandbox/egress"
	"example.com/kiln/store"
	"example.com/kiln/store/storetest"
)

func TestMain(m *testing.M) { storetest.Main(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var loopback = egress.AddressPolicy{Private: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}}

// rig is a real database. The test plays the API and the worker.
type rig struct {
	*storetest.Env
	t       *testing.T
	servers *[]*httptest.Server
}

func newRig(t *testing.T) rig {
	t.Parallel()
	return newLoneRig(t)
}

// newLoneRig is newRig for a test that measures the whole process.
func newLoneRig(t *testing.T) rig {
	r := rig{storetest.New(t), t, new([]*httptest.Server)}
	// Receivers outlast the senders. One that is still being called may never close, or leave its port to another test's.
	t.Cleanup(func() {
		for _, server := range *r.servers {
			server.Close()
		}
	})
	return r
}

// send starts a sender that retries quickly, and never times out or loses a lease by itself.
func (r rig) send(changes ...func(*webhook.Config)) (stop func()) {
	wake := make(chan struct{}, 1)
	config := webhook.Config{
		Store: r.Store, Policy: loopback, Wake: wake, Timeout: time.Hour, Lease: time.Hour, Log: slog.New(slog.DiscardHandler),
		Schedule: webhook.Schedule{First: time.Millisecond, Longest: 50 * time.Millisecond, GiveUpAfter: time.Hour},
	}
	for _, change := range changes {
		change(&config)
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { webhook.New(config).Run(ctx) })
	running.Go(func() {
		for sleep.For(ctx, 20*time.Millisecond) {
			sleep.Wake(wake)
		}
	})
	stop = func() { cancel(); running.Wait() }
	r.t.Cleanup(stop)
	return stop
}

// admit queues a batch with one job for each URL. An empty URL is no webhook.
func (r rig) admit(batchURL string, urls ...string) (batch string) {
	need := store.Need{Isolation: jobs.IsolationGVisor, Images: []string{"base"}}
	batch, _, err := r.Store.Admit(r.t.Context(), store.Submission{
		Caller: r.Caller, Batch: true, Count: len(urls), WebhookURL: batchURL, Jobs: func(yield func(store.NewJob, error) bool) {
			for _, url := range urls {
				yield(store.NewJob{Spec: []byte("{}"), Audit: []byte("{}"), Need: need, WebhookURL: url}, nil)
			}
		},
	})
	return must(batch, err)
}

// finish ends those of a batch's jobs that have not ended, and returns the ids of all.
func (r rig) finish(batch string, events ...jobs.AuditEvent) (ids []string) {
	var completions []store.Completion
	for _, job := range must(r.Store.ResultsInOrder(r.t.Context(), r.Caller.Tenant.ID, batch, 0, 1000)) {
		completion := store.Completion{Lease: store.Lease{JobID: job.ID}, Events: events}
		completion.Outcome.Status = jobs.StatusOK
		completion.Outcome.SetOutput([]byte("<b>\x00\xff"), nil)
		completions, ids = append(completions, completion), append(ids, job.ID)
	}
	must(r.Store.Finish(r.t.Context(), "w", completions))
	return ids
}

// event makes one job's event, and returns the job's id.
func (r rig) event(url string) string { return r.finish(r.admit("", url))[0] }

func (r rig) deliveries(filter store.DeliveryFilter) []jobs.Delivery {
	all, _, err := r.Store.Deliveries(r.t.Context(), r.Caller.Tenant.ID, filter, store.Page{Limit: 1000})
	return must(all, err)
}

// await returns the job's delivery once it is in that state with so many tries in its history, or more.
func (r rig) await(job string, state jobs.DeliveryState, tries int) (delivery jobs.Delivery) {
	r.t.Helper()
	kilntest.Eventually(r.t, "the delivery is "+string(state), func() bool {
		delivery = r.deliveries(store.DeliveryFilter{JobID: job})[0]
		return delivery.State == state && len(delivery.History) >= tries
	})
	return delivery
}

type call struct {
	path   string
	header http.Header
	body   []byte
}

func (c call) signedWith(secret string) bool {
	return must(standardwebhooks.NewWebhook(secret)).Verify(c.body, c.header) == nil
}

type receiver struct {
	*httptest.Server
	mu   sync.Mutex
	seen []call
}

// receive starts a receiver. answer, which may be nil, is told which call this is, from 1.
func (r rig) receive(answer func(w http.ResponseWriter, request *http.Request, nth int)) *receiver {
	v := &receiver{}
	v.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		v.mu.Lock()
		v.seen = append(v.seen, call{request.URL.Path, request.Header, body})
		nth := len(v.seen)
		v.mu.Unlock()
		if answer != nil {
			answer(w, request, nth)
		}
	}))
	*r.servers = append(*r.servers, v.Server)
	return v
}

func (v *receiver) calls() []call {
	v.mu.Lock()
	defer v.mu.Unlock()
	return slices.Clone(v.seen)
}

func hang(_ http.ResponseWriter, request *http.Request, _ int) { <-request.Context().Done() }
