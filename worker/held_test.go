package worker_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"example.com/kiln/jobs"
	"example.com/kiln/store"
	"example.com/kiln/worker"
	"example.com/kiln/worker/runner"
)

func (r *rig) sandbox(job jobs.Job) string {
	return must(r.gate.Sandbox(r.t.Context(), r.Caller, "", job)).ID
}

func (r *rig) step(sandbox, name string) string {
	return must(r.gate.Step(r.t.Context(), r.Caller, "", sandbox, jobs.Job{Name: name, Command: []string{"true"}})).ID
}

func (r *rig) checkOK(id string) {
	r.t.Helper()
	if result := r.result(id); result.Status != jobs.StatusOK {
		r.t.Errorf("%q came to %+v", result.Name, result)
	}
}

func TestManySandboxesAndABatchShareOneSlot(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	var running, batchRuns atomic.Int64
	r.startWorker(func(ctx context.Context, task runner.Task) (runner.Run, error) {
		defer running.Add(-1)
		together := running.Add(1)
		if together > 1 {
			t.Errorf("%d jobs and steps run in one slot", together)
		}
		if task.Job.Name == "batch" {
			batchRuns.Add(1)
		}
		return echo(ctx, task)
	}, func(c *worker.Config) {
		c.Overcommit, c.Resources = worker.DefaultOvercommit, store.Resources{CPUs: 1, MemoryBytes: 8 << 30}
	})
	var sandboxes, steps []string
	for range 30 {
		sandboxes = append(sandboxes, r.awaitRunning(r.sandbox(jobs.Job{})))
	}
	const batchJobs = 3000
	batch := r.submitBatch(r.Caller, named("batch"), batchJobs)
	eventually(t, "the batch runs", func() bool { return batchRuns.Load() > 0 })
	for _, id := range sandboxes {
		steps = append(steps, r.step(id, "first"), r.step(id, "second"))
	}
	for _, id := range steps {
		r.checkOK(id)
	}
	if batchRuns.Load() == batchJobs {
		t.Error("the steps waited for the whole batch")
	}
	check(r.gate.CancelBatch(t.Context(), r.Caller, batch))
}

func TestStepsRunOnAWorkerThatIsFullOfSandboxes(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.startWorker(echo, cores(2), quickLease)
	first, second := r.awaitRunning(r.sandbox(jobs.Job{})), r.awaitRunning(r.sandbox(jobs.Job{}))
	job := r.awaitReason(r.submit(named("job")), "until a held sandbox closes")
	r.checkOK(r.step(first, "first"))
	r.checkOK(r.step(second, "second"))
	r.cancel(first)
	r.checkOK(job)
}

func TestAStepThatCannotStartBlocksNoOther(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.startWorker(blocking, cores(2), quickLease, func(c *worker.Config) { c.Resources.MemoryBytes = 1 << 40 })
	large, small := r.sandbox(jobs.Job{Limits: jobs.Limits{CPUs: 2}}), r.sandbox(jobs.Job{})
	r.checkOK(r.step(large, "early"))
	long := r.awaitRunning(r.submit(named("long")))
	waiting := r.step(large, "waiting")
	r.checkOK(r.step(small, "small"))
	r.checkOK(r.submit(named("job")))
	if result := r.now(waiting); result.State != jobs.StateQueued {
		t.Errorf("a step with 2 CPUs ran beside a job: %+v", result)
	}
	r.cancel(long)
	r.checkOK(waiting)
}

func TestOpenSandboxesCountTowardTheirTenantsCap(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	other := r.Caller
	r.Caller, _ = r.NewTenant(t, store.Tenant{Name: "capped", MaxRunning: 1})
	r.startWorker(echo, quickLease)
	held := r.sandbox(jobs.Job{})
	r.checkOK(r.step(held, "step"))
	job := r.submit(named("job"))
	r.batch(other, r.submitBatch(other, named("other"), 5))
	if result := r.now(job); result.State != jobs.StateQueued {
		t.Errorf("a job passed the cap: %+v", result)
	}
	r.cancel(held)
	r.checkOK(job)
}

func TestDiskIsReservedWhenAJobIsPlaced(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.startWorker(echo, quickLease, func(c *worker.Config) { c.Resources.DiskBytes = 1000 << 20 })
	withDisk := func(job jobs.Job, megabytes jobs.Count) jobs.Job {
		job.Writable, job.Limits.DiskMB = []string{"/"}, megabytes
		return job
	}
	_, err := r.gate.Job(t.Context(), r.Caller, "", withDisk(named("huge"), 1001))
	if err == nil || !strings.Contains(err.Error(), "1001 MB of disk") {
		t.Errorf("a job with more disk than any worker has gets %v", err)
	}
	held := r.awaitRunning(r.sandbox(withDisk(jobs.Job{}, 600)))
	large := r.awaitReason(r.submit(withDisk(named("large"), 600)), "600 MB of disk, which no worker has free until a held sandbox closes")
	r.checkOK(r.submit(withDisk(named("small"), 400)))
	r.cancel(held)
	r.checkOK(large)
}

func TestABorrowedSandboxTakesASlotOnlyWhileItWorks(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	started, finish := make(chan struct{}), make(chan struct{})
	cpu := &fakeCPU{}
	w, _ := r.startWorker(nil, func(c *worker.Config) {
		c.Runner = meteredRunner{cpu: cpu, runFunc: func(ctx context.Context, task runner.Task) (runner.Run, error) {
			if task.Job.Name == "long" {
				close(started)
				<-finish
			}
			return echo(ctx, task)
		}}
	})
	id := r.awaitRunning(r.sandbox(jobs.Job{}))
	var release func()
	eventually(t, "the sandbox is borrowed", func() bool {
		_, release, _ = w.Borrow(t.Context(), r.Caller.Tenant.ID, id)
		return release != nil
	})
	long := r.submit(named("long"))
	receive(t, started)
	if cpu.raised.Load() != 1 {
		t.Error("a sandbox that needs little is left in the background")
	}

	cpu.busy.Store(true)
	eventually(t, "it makes way for the job", func() bool { return cpu.raised.Load() == 0 })
	cpu.busy.Store(false)
	// Without a slot it cannot have run, so being quiet says nothing.
	looks := cpu.looks.Load()
	eventually(t, "it is looked at again", func() bool { return cpu.looks.Load() > looks+5 })
	if cpu.raised.Load() != 0 {
		t.Error("it was raised while it waited for a slot")
	}
	close(finish)
	r.checkOK(long)
	eventually(t, "it has had its slot, and rests", func() bool { return cpu.raised.Load() == 1 })

	cpu.busy.Store(true)
	eventually(t, "it works again", func() bool { return cpu.raised.Load() == 0 })
	r.checkOK(r.submit(named("between its turns")))
	r.checkOK(r.step(id, "its own step"))
	cpu.busy.Store(false)
	release()
	r.checkOK(r.submit(named("afterwards")))
	eventually(t, "it is in the background", func() bool { return cpu.raised.Load() == 0 })
}

// fakeCPU is a sandbox's use of the CPU, which grows by a second at each look while it is busy.
type fakeCPU struct {
	busy                   atomic.Bool
	raised, looks, seconds atomic.Int64
}

type meteredRunner struct {
	runFunc
	cpu *fakeCPU
}

func (r meteredRunner) NewSession(task runner.Task) worker.Session {
	return meteredSession{r.runFunc.NewSession(task), r.cpu}
}

type meteredSession struct {
	worker.Session
	cpu *fakeCPU
}

func (s meteredSession) RaisePriority() func() {
	s.cpu.raised.Add(1)
	return func() { s.cpu.raised.Add(-1) }
}

func (s meteredSession) CPUTime() time.Duration {
	s.cpu.looks.Add(1)
	if s.cpu.busy.Load() {
		s.cpu.seconds.Add(1)
	}
	return time.Duration(s.cpu.seconds.Load()) * time.Second
}

func TestABorrowedSandboxIsNotIdle(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t), t.Context()
	opening, proceed := make(chan struct{}), make(chan struct{})
	w, _ := r.startWorker(func(ctx context.Context, task runner.Task) (runner.Run, error) {
		if task.Job.Name == "borrowed" {
			close(opening)
			<-proceed
		}
		return echo(ctx, task)
	}, quickLease)
	id := r.sandbox(jobs.Job{Name: "borrowed", IdleSeconds: 1})
	receive(t, opening)
	if _, _, err := w.Borrow(ctx, r.Caller.Tenant.ID+1, id); !errors.Is(err, worker.ErrNoSandbox) {
		t.Errorf("another tenant gets %v", err)
	}
	close(proceed)
	borrowed, release, err := w.Borrow(ctx, r.Caller.Tenant.ID, id)
	check(err)
	// A later sandbox with the same idle time ends first.
	r.result(r.sandbox(jobs.Job{IdleSeconds: 1}))
	check(borrowed.Audit(ctx, jobs.AuditEvent{Kind: jobs.AuditCommand}))
	release()
	if result := r.result(id); !strings.Contains(result.Message, "idle") || r.trail(id) != "submitted claimed command finished" {
		t.Errorf("it came to %+v, with the trail %q", result, r.trail(id))
	}
	receive(t, borrowed.Ended())
}
