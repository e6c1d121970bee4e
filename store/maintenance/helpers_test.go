package maintenance

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/kiln/jobs"
	"example.com/kiln/store"
	"example.com/kiln/store/storetest"
)

func TestMain(m *testing.M) { storetest.Main(m) }

// expired is a lease that has run out by the time that it is granted.
const expired = -time.Second

// must fails the test, by a panic that shows where, if a call did.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// rig is a database with no worker. The test claims and finishes jobs itself.
type rig struct {
	*storetest.Env
	t   *testing.T
	log *slog.Logger
}

func newRig(t *testing.T) *rig {
	return &rig{Env: storetest.New(t), t: t, log: slog.New(slog.NewTextHandler(t.Output(), nil))}
}

// start runs a service until the test ends.
func (r *rig) start(service Service) {
	ctx, cancel := context.WithCancel(r.t.Context())
	var running sync.WaitGroup
	running.Go(func() { Run(ctx, service) })
	r.t.Cleanup(func() {
		cancel()
		running.Wait()
	})
}

// admit stores one job, held sandbox or step, as sub describes it.
func (r *rig) admit(sub store.Submission) string {
	need := store.Need{Isolation: jobs.IsolationGVisor, Images: []string{"base"}}
	sub.Caller, sub.Count = r.Caller, 1
	sub.Jobs = func(yield func(store.NewJob, error) bool) {
		yield(store.NewJob{Spec: []byte("{}"), Audit: []byte("{}"), Need: need}, nil)
	}
	id, _, err := r.Store.Admit(r.t.Context(), sub)
	return must(id, err)
}

// claim admits a row of that kind, and claims it for the worker "w". No other job may be queued.
func (r *rig) claim(kind store.Kind, lease time.Duration) store.Lease {
	ctx := r.t.Context()
	id := r.admit(store.Submission{Kind: kind})
	_, round, err := r.Store.Window(ctx)
	pick := store.Pick{Lane: must(r.Store.Backlog(ctx)).Lanes[0].ID, Route: "route"}
	must(r.Store.Release(ctx, must(round, err), []store.Pick{pick}))
	return must(r.Store.Claim(ctx, "w", lease, []store.ClaimRequest{{JobID: id}}))[0].Lease
}

// finish runs a new job to a result with these events.
func (r *rig) finish(events ...jobs.AuditEvent) string {
	completion := store.Completion{Lease: r.claim(store.KindJob, time.Hour), Events: events}
	completion.Outcome.Status = jobs.StatusOK
	must(r.Store.Finish(r.t.Context(), "w", []store.Completion{completion}))
	return completion.JobID
}

func (r *rig) result(id string) jobs.Result {
	return must(r.Store.Result(r.t.Context(), r.Caller.Tenant.ID, id))
}

func (r *rig) trail(id string) string {
	var kinds []string
	for _, event := range must(r.Store.Audit(r.t.Context(), r.Caller.Tenant.ID, id)) {
		kinds = append(kinds, string(event.Kind))
	}
	return strings.Join(kinds, " ")
}

// awaitCount waits until a query for one number gives want.
func (r *rig) awaitCount(query string, want int) {
	r.t.Helper()
	conn := storetest.Connect(r.t, r.OwnerURL)
	eventually(r.t, query+" gave the wanted count", func() bool {
		var count int
		must(0, conn.QueryRow(r.t.Context(), query).Scan(&count))
		return count == want
	})
}

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("it never happened that " + what)
		}
	}
}
