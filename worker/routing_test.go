package worker_test

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"example.com/kiln/jobs"
	"example.com/kiln/store"
	"example.com/kiln/worker"
	"example.com/kiln/worker/runner"
)

// startsBefore lets jobs through one by one, and counts those that start before the one named.
func startsBefore(t *testing.T, s gatedRunner, name string) (others int) {
	for {
		s.pass <- struct{}{}
		if started := receive(t, s.started); started == name {
			return others
		}
		others++
	}
}

// dispatcherProbe gives a worker an image that is never ready. wait submits a job for it, and returns
// when the worker is asked to prepare it: by then the dispatcher has seen all that was submitted before.
func (r *rig) dispatcherProbe() (offer func(*worker.Config), wait func()) {
	asked := make(chan struct{})
	offer = func(c *worker.Config) {
		c.Images = func(context.Context) (map[string]string, error) {
			return map[string]string{"base": "1", "probe": ""}, nil
		}
		c.Prepare = func(ctx context.Context, name string) error {
			if name == "probe" {
				close(asked)
				<-ctx.Done()
			}
			return nil
		}
	}
	return offer, func() {
		job := named("probe")
		job.Image = "probe"
		r.submit(job)
		receive(r.t, asked)
	}
}

func TestNewcomersDoNotWaitBehindABacklog(t *testing.T) {
	urgent := named("newcomer")
	urgent.Priority = jobs.PriorityHigh
	for name, submit := range map[string]func(*rig){
		"another tenant": func(r *rig) {
			other, _ := r.NewTenant(r.t, store.Tenant{Name: "other"})
			must(r.gate.Job(r.t.Context(), other, "", named("newcomer")))
		},
		"a small batch":   func(r *rig) { r.submitBatch(r.Caller, named("newcomer"), 3) },
		"a high priority": func(r *rig) { r.submit(urgent) },
	} {
		t.Run(name, func(t *testing.T) {
			r, s := newRig(t), newGatedRunner()
			r.submitBatch(r.Caller, named("backlog"), 2000)
			unready, awaitDispatcher := r.dispatcherProbe()
			r.startWorker(s.run, unready)
			receive(t, s.started)
			submit(r)
			awaitDispatcher()
			// One was released already. If it ends together with the first, the backlog may win one more place.
			if others := startsBefore(t, s, "newcomer"); others > 2 {
				t.Errorf("%d jobs of the backlog started first", others)
			}
		})
	}
}

// peak is a runner that notes the most jobs that ran at once. Each waits until that is at least want.
type peak struct {
	// mu makes raising most one step.
	mu        sync.Mutex
	now, most atomic.Int64
	want      int64
	reached   func()
	enough    chan struct{}
}

func newPeak(want int64) *peak {
	p := &peak{want: want, enough: make(chan struct{})}
	p.reached = sync.OnceFunc(func() { close(p.enough) })
	return p
}

func (p *peak) run(ctx context.Context, task runner.Task) (runner.Run, error) {
	now := p.now.Add(1)
	defer p.now.Add(-1)
	p.mu.Lock()
	p.most.Store(max(p.most.Load(), now))
	p.mu.Unlock()
	if now >= p.want {
		p.reached()
	}
	select {
	case <-p.enough:
	case <-ctx.Done():
	}
	time.Sleep(2 * time.Millisecond) // The job's work, during which others could overlap it.
	return echo(ctx, task)
}

func TestRunningJobsStayWithinEveryBound(t *testing.T) {
	for name, bound := range map[string]struct {
		limits     jobs.Limits
		maxRunning int
		want       int64
	}{
		"slots":        {limits: jobs.Limits{CPUs: 0.1, MemoryMB: 16}, want: 8},
		"cores":        {limits: jobs.Limits{CPUs: 1.5, MemoryMB: 16}, want: 2},
		"memory":       {limits: jobs.Limits{CPUs: 0.1, MemoryMB: 300}, want: 3},
		"tenant's cap": {limits: jobs.Limits{CPUs: 0.1, MemoryMB: 16}, maxRunning: 3, want: 3},
	} {
		t.Run(name, func(t *testing.T) {
			r, p := newRig(t), newPeak(bound.want)
			caller, _ := r.NewTenant(t, store.Tenant{Name: "t", MaxRunning: bound.maxRunning})
			r.startWorker(p.run, slots(8), func(c *worker.Config) { c.Resources = store.Resources{CPUs: 4, MemoryBytes: 1000 << 20} })
			job := named("x")
			job.Limits = bound.limits
			r.batch(caller, r.submitBatch(caller, job, 80))
			if most := p.most.Load(); most != bound.want {
				t.Errorf("%d ran at once, want %d", most, bound.want)
			}
		})
	}
}

func TestJobsReachOnlyWorkersThatCanServeThem(t *testing.T) {
	r := newRig(t)
	strong, large, unknown := named("strong"), named("large"), named("unknown")
	strong.Isolation, large.Limits.MemoryMB, unknown.Image = jobs.IsolationFirecracker, 8192, "other"
	// With no worker at all, anything is admitted.
	waiting := r.submitBatch(r.Caller, strong, 20)

	small := func(c *worker.Config) { c.Resources.MemoryBytes = 4 << 30 }
	r.startWorker(echo, small, func(c *worker.Config) { c.Backend = jobs.IsolationDocker })
	gvisor, _ := r.startWorker(echo, small)
	for range 5 {
		if result := r.result(r.submit(named("x"))); result.Worker != gvisor.ID() {
			t.Errorf("a job with a floor of gvisor ran on %s", result.Worker)
		}
	}
	if batch := must(r.Store.Batch(t.Context(), r.Caller.Tenant.ID, waiting)); batch.Done != 0 || !strings.Contains(batch.Waiting, "firecracker") {
		t.Errorf("the batch is %+v", batch)
	}
	for field, job := range map[string]jobs.Job{"isolation": strong, "limits.memory_mb": large, "image": unknown} {
		_, err := r.gate.Job(t.Context(), r.Caller, "", job)
		if problem, ok := errors.AsType[*jobs.Problem](err); !ok || problem.Field != field {
			t.Errorf("%s: %v", job.Name, err)
		}
	}
	r.startWorker(echo, func(c *worker.Config) { c.Backend = jobs.IsolationFirecracker })
	r.batch(r.Caller, waiting)
}

func TestImagesArePreparedWhenJobsWantThem(t *testing.T) {
	r := newRig(t)
	var mu sync.Mutex
	offered := map[string]string{"base": "1", "slow": "", "broken": "1"}
	offer := func(name, digest string) {
		mu.Lock()
		defer mu.Unlock()
		offered[name] = digest
	}
	built := make(chan struct{})
	r.startWorker(echo, quickLease, func(c *worker.Config) {
		c.Images = func(context.Context) (map[string]string, error) {
			mu.Lock()
			defer mu.Unlock()
			return maps.Clone(offered), nil
		}
		c.Prepare = func(ctx context.Context, name string) error {
			switch digests, _ := c.Images(ctx); {
			case name == "slow":
				receive(t, built)
				offer("slow", "1")
			case name == "broken" && digests[name] == "1":
				return errors.New("the good program failed")
			}
			return nil
		}
	})
	on := func(image string) string {
		job := named(image)
		job.Image = image
		return r.submit(job)
	}

	slow, broken := on("slow"), on("broken")
	r.result(on("base"))
	eventually(t, "the build was reported", func() bool { return strings.Contains(r.now(slow).Waiting, "being prepared") })
	eventually(t, "the failed check was reported", func() bool { return strings.Contains(r.now(broken).Waiting, "the good program failed") })
	close(built)
	offer("broken", "2")
	offer("added", "1")
	eventually(t, "the new image was offered", func() bool { return slices.Contains(must(r.Store.Workers(t.Context()))[0].Images, "added") })
	for _, id := range []string{slow, broken, on("added")} {
		if result := r.result(id); result.Status != jobs.StatusOK || result.Attempts != 1 {
			t.Errorf("the job came to %+v", result)
		}
	}
}

func TestAWorkerThatHasGoneBadStopsTakingJobs(t *testing.T) {
	r := newRig(t)
	var bad atomic.Bool
	fault := errors.New("the disk is gone")
	r.startWorker(func(context.Context, runner.Task) (runner.Run, error) { return runner.Run{}, fault }, func(c *worker.Config) {
		c.Prepare = func(context.Context, string) error {
			if bad.Swap(true) {
				return fault
			}
			return nil
		}
	})
	batch := r.submitBatch(r.Caller, named("x"), 50)
	eventually(t, "the batch said why it waits", func() bool {
		return strings.Contains(must(r.Store.Batch(t.Context(), r.Caller.Tenant.ID, batch)).Waiting, fault.Error())
	})
	r.startWorker(echo)
	if status := r.batch(r.Caller, batch); status.Statuses[jobs.StatusOK] != 50 {
		t.Errorf("the batch came to %+v", status)
	}
}

func TestAJobIsNotHeldByABusyWorkerWhileAnotherIsIdle(t *testing.T) {
	r, s := newRig(t), newGatedRunner()
	r.startWorker(s.run, quickLease)
	r.submit(named("long"))
	receive(t, s.started)
	next := r.submit(named("next"))
	eventually(t, "the job was released to the busy worker's route", func() bool {
		window, _, err := r.Store.Window(t.Context())
		return err == nil && len(window) == 2
	})
	r.startWorker(echo, quickLease, slots(2))
	r.result(next)
}

func TestJobsEndWhenNoWorkerCanPrepareTheirImage(t *testing.T) {
	r := newRig(t)
	var tries atomic.Int64
	r.startWorker(echo, quickLease, func(c *worker.Config) {
		c.Images = func(context.Context) (map[string]string, error) {
			return map[string]string{"base": "1", "unbuildable": ""}, nil
		}
		c.Prepare = func(_ context.Context, name string) error {
			if name == "base" {
				return nil
			}
			tries.Add(1)
			return errors.New("apt is unreachable")
		}
	})
	job := named("x")
	job.Image = "unbuildable"
	first := r.submit(job)
	eventually(t, "the build failed", func() bool { return len(must(r.Store.Workers(t.Context()))[0].Broken) > 0 })
	// The fault is not the job's, so more are admitted.
	batch := r.submitBatch(r.Caller, job, 300)

	result := r.result(first)
	if result.Status != jobs.StatusInfraError || result.Verdict != "" || !strings.Contains(result.Message, "apt is unreachable") || tries.Load() < 3 {
		t.Errorf("after %d tries the job came to %+v", tries.Load(), result)
	}
	if status := r.batch(r.Caller, batch); status.Statuses[jobs.StatusInfraError] != 300 {
		t.Errorf("the batch came to %+v", status)
	}
	if result := r.result(r.submit(named("x"))); result.Status != jobs.StatusOK {
		t.Errorf("a job on a good image came to %+v", result)
	}
}

func TestABatchOfManySizesRunsWholeAndByPriority(t *testing.T) {
	r, s := newRig(t), newGatedRunner()
	const urgent = 200
	r.submitBatch(r.Caller, named("plain"), 20)
	var batch jobs.Batch
	for i := range urgent {
		job := named("urgent")
		job.Priority, job.Limits.MemoryMB = jobs.PriorityHigh, jobs.Count(64+i)
		batch.Jobs = append(batch.Jobs, job)
	}
	id := must(r.gate.Batch(t.Context(), r.Caller, "", bytes.NewReader(must(json.Marshal(batch))))).ID
	r.startWorker(s.run)
	receive(t, s.started)
	// Jobs that are in the window together may start in any order.
	if others := startsBefore(t, s, "plain"); others < urgent-4 {
		t.Errorf("a plain job started after only %d urgent ones", others)
	}
	close(s.pass)
	r.batch(r.Caller, id)
}
