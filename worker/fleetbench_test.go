package worker_test

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"example.com/kiln/internal/sleep"
	"example.com/kiln/jobs"
	"example.com/kiln/jobs/queue/tickets"
	"example.com/kiln/store"
	"example.com/kiln/store/announce"
	"example.com/kiln/store/storetest"
	"example.com/kiln/worker/dispatch"
)

const simulatedSlots = 16

// simulatedFleet is the real dispatcher, with workers that register, take tickets and claim as real ones do, but run nothing.
// They share one pool of connections to Postgres, as they would behind a pooler.
type simulatedFleet struct {
	bench
	// claimed receives each job that a worker has claimed. It keeps its slot until it is finished.
	claimed chan simulatedJob
}

type simulatedJob struct {
	worker string
	lease  store.Lease
	free   chan<- struct{}
}

func newSimulatedFleet(b *testing.B, workers int) simulatedFleet {
	f := simulatedFleet{newBench(b), make(chan simulatedJob, workers*simulatedSlots)}
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	profile := store.Profile{
		Backend: jobs.IsolationGVisor, Slots: simulatedSlots, Resources: store.Resources{CPUs: simulatedSlots, MemoryBytes: 1 << 50},
		Images: []string{"base"}, Ready: []string{"base"},
	}
	for i := range workers {
		id := fmt.Sprint("worker-", i)
		must(f.Store.Heartbeat(ctx, id, profile, time.Hour, nil))
		running.Go(func() { check(f.work(ctx, id, profile.Route())) })
	}
	// The leader is a node of its own, so that notifications pass through Redis.
	db := must(store.Open(ctx, f.stack.Postgres.URL()))
	redis, bus := f.OpenQueue(b)
	running.Go(func() {
		config := dispatch.Config{Store: db, Bus: bus, Tickets: tickets.Queue{Redis: redis}, Log: slog.Default(), Worker: "leader", Tick: time.Second}
		if err := dispatch.Run(ctx, config, func() bool { return true }); ctx.Err() == nil {
			check(err)
		}
	})
	b.Cleanup(func() {
		stop()
		running.Wait()
		db.Close()
	})
	return f
}

func (f simulatedFleet) work(ctx context.Context, id, route string) error {
	free := make(chan struct{}, simulatedSlots)
	for range simulatedSlots {
		free <- struct{}{}
	}
	awaitSlot := func() {
		select {
		case <-free:
		case <-ctx.Done():
		}
	}
	awaitSlot()
	return tickets.Queue{Redis: f.Conn}.Consume(ctx, route, func(ticket tickets.Ticket) {
		claims, _ := f.Store.Claim(ctx, id, time.Hour, []store.ClaimRequest{{JobID: ticket.JobID, Route: route}}) // The ticket is sent again.
		for _, claim := range claims {
			f.claimed <- simulatedJob{id, claim.Lease, free}
			awaitSlot()
		}
	})
}

func (f simulatedFleet) finish(job simulatedJob) {
	completion := store.Completion{Lease: job.lease}
	completion.Outcome.Status = jobs.StatusOK
	announce.Finished(f.Bus, must(f.Store.Finish(f.t.Context(), job.worker, []store.Completion{completion})))
	job.free <- struct{}{}
}

// awaitRelease returns once a release has followed that of the given round, and returns the new round.
func (f simulatedFleet) awaitRelease(round func() int64, after int64) int64 {
	for {
		if now := round(); now > after {
			return now
		}
		sleep.For(f.t.Context(), 100*time.Microsecond)
	}
}

// BenchmarkFleet times one release in fleets of three sizes. In a full fleet, whose window has two jobs for each slot, it is
// from the end of a job to the release of the next. In an idle one it is from a job's submission to its stored result.
func BenchmarkFleet(b *testing.B) {
	const releases = 1000
	smallest := map[string]float64{}
	report := func(b *testing.B, state string, release func()) {
		times := make([]float64, releases)
		for i := range times {
			began := time.Now()
			release()
			times[i] = time.Since(began).Seconds() * 1000
		}
		slices.Sort(times)
		if smallest[state] == 0 {
			smallest[state] = times[releases/2]
		}
		b.ReportMetric(times[releases/2], state+"-median-ms")
		b.ReportMetric(times[releases*99/100], state+"-p99-ms")
		b.ReportMetric(times[releases/2]/smallest[state], state+"-of-smallest")
	}
	for _, workers := range []int{5, 50, 500} {
		b.Run(fmt.Sprint(workers), func(b *testing.B) {
			f, slots := newSimulatedFleet(b, workers), workers*simulatedSlots
			report(b, "idle", func() {
				f.submit(named("x"))
				f.finish(receive(b, f.claimed))
			})

			f.admit(2*slots + 2*releases)
			conn := storetest.Connect(b, f.stack.Postgres.OwnerURL())
			number := func(sql string) (n int64) {
				check(conn.QueryRow(b.Context(), sql).Scan(&n))
				return n
			}
			eventually(b, "the window was full", func() bool {
				return len(f.claimed) == slots && number("select count(*) from queue where route is not null") == int64(2*slots)
			})
			round := func() int64 { return number("select round from dispatch") }
			last := round()
			report(b, "full", func() {
				f.finish(receive(b, f.claimed))
				last = f.awaitRelease(round, last)
			})
			b.ReportMetric(0, "ns/op")
		})
	}
}
