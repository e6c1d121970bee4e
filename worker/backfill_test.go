package worker_test

import (
	"bytes"
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"example.com/kiln/jobs"
	"example.com/kiln/store"
	"example.com/kiln/worker"
	"example.com/kiln/worker/runner"
)

// blocking runs the jobs named "long" until they are cancelled. Others end at once.
func blocking(ctx context.Context, task runner.Task) (runner.Run, error) {
	if task.Job.Name == "long" {
		<-ctx.Done()
		return runner.Run{}, ctx.Err()
	}
	return echo(ctx, task)
}

// cores gives a worker n slots, CPUs and GPUs, and the memory for n plain jobs.
func cores(n int) func(*worker.Config) {
	return func(c *worker.Config) {
		c.Slots, c.Resources = n, store.Resources{CPUs: float64(n), MemoryBytes: int64(n) * 2048 << 20, GPUs: n}
	}
}

func sized(name string, cpus float64) jobs.Job {
	job := named(name)
	job.Limits.CPUs = jobs.Amount(cpus)
	return job
}

func (r *rig) awaitRunning(id string) string {
	r.t.Helper()
	eventually(r.t, "the job ran", func() bool { return r.now(id).State == jobs.StateRunning })
	return id
}

func (r *rig) awaitReason(id, reason string) string {
	r.t.Helper()
	eventually(r.t, "waiting said: "+reason, func() bool { return strings.Contains(r.now(id).Waiting, reason) })
	return id
}

func (r *rig) cancel(id string) { check(r.gate.CancelJob(r.t.Context(), r.Caller, id)) }

func TestAJobThatCannotStartBlocksNoOther(t *testing.T) {
	memory := named("large")
	memory.Limits.MemoryMB = 4096
	for reason, large := range map[string]jobs.Job{"2 CPUs": sized("large", 2), "4096 MB": memory} {
		t.Run(reason, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			r.startWorker(blocking, cores(2), quickLease)
			long := r.awaitRunning(r.submit(named("long")))
			// These would fill the window many times over, and go first in their tenant.
			large.Priority = jobs.PriorityHigh
			first, rest := r.submit(large), r.submitBatch(r.Caller, large, 20)
			other, _ := r.NewTenant(t, store.Tenant{Name: "other"})
			r.batch(other, r.submitBatch(other, named("small"), 100))
			if result := r.result(r.submit(named("small"))); result.Attempts != 1 {
				t.Errorf("the small job came to %+v", result)
			}
			r.awaitReason(first, reason)
			if batch := must(r.Store.Batch(t.Context(), r.Caller.Tenant.ID, rest)); !strings.Contains(batch.Waiting, reason) {
				t.Errorf("the large batch is %+v", batch)
			}

			r.cancel(long)
			r.batch(r.Caller, rest)
			r.result(first)
			if trail := r.trail(first); trail != "submitted claimed finished" {
				t.Errorf("the trail of the large job is %q", trail)
			}
		})
	}
}

func TestAHeldSandboxIsNamedAsTheReasonToWait(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.startWorker(blocking, cores(2), quickLease)
	held := r.awaitRunning(must(r.gate.Sandbox(t.Context(), r.Caller, "", jobs.Job{Language: "python"})).ID)
	job := named("large")
	job.Limits.MemoryMB = 4096
	large := r.awaitReason(r.submit(job), "4096 MB of memory, which no worker has free until a held sandbox closes")
	r.result(r.submit(named("small")))

	// A reservation ends with its job.
	r.cancel(large)
	eventually(t, "the reservation ended", func() bool { return must(r.Store.Workers(t.Context()))[0].Reservation == nil })
	r.awaitRunning(r.submit(named("long")))
	next := r.awaitReason(r.submit(job), "held sandbox")
	r.cancel(held)
	r.awaitReason(next, "until a running job ends")
}

func TestSmallJobsPassLargeOnesOfManySizesInTheirBatch(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.startWorker(blocking, cores(2), quickLease)
	r.awaitRunning(r.submit(named("long")))
	var batch jobs.Batch
	for i := range 200 {
		batch.Jobs = append(batch.Jobs, sized("large", 2-float64(i)/1000))
	}
	const small = 5
	for i := range small {
		batch.Jobs = append(batch.Jobs, sized("small", 1-float64(i)/10))
	}
	id := must(r.gate.Batch(t.Context(), r.Caller, "", bytes.NewReader(must(json.Marshal(batch))))).ID
	eventually(t, "the small jobs ended", func() bool { return must(r.Store.Batch(t.Context(), r.Caller.Tenant.ID, id)).Done == small })
}

func TestJobsThatMustRunAloneBlockNoOther(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	var failures atomic.Int64
	r.startWorker(func(ctx context.Context, task runner.Task) (runner.Run, error) {
		if task.Job.Name == "suspect" && failures.Add(1)%3 != 0 {
			panic("a crash")
		}
		return blocking(ctx, task)
	}, cores(4), quickLease)
	long := r.awaitRunning(r.submit(named("long")))
	suspect := r.awaitReason(r.submit(named("suspect")), "a worker to itself")
	// This one was admitted to the suspect's lane.
	r.result(r.submit(named("small")))
	r.cancel(long)
	if result := r.result(suspect); result.Status != jobs.StatusOK || result.Attempts != 3 {
		t.Errorf("the suspect came to %+v", result)
	}
}

func TestABackfilledJobThatCannotStartGetsAReservationToo(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.startWorker(blocking, cores(4), quickLease)
	first := r.awaitRunning(r.submit(named("long")))
	large := r.awaitReason(r.submit(sized("large", 4)), "4 CPUs")
	second := r.awaitRunning(r.submit(named("long")))
	medium := r.awaitReason(r.submit(sized("medium", 3)), "3 CPUs")
	r.result(r.submit(named("small")))
	r.cancel(second)
	r.result(medium)
	r.cancel(first)
	r.result(large)
}

func TestALargeJobIsNotStarvedByThoseThatBackfill(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	// Each job outlasts the first drain, and they end at different times, so the worker is never idle by chance.
	var started atomic.Int64
	r.startWorker(func(ctx context.Context, task runner.Task) (runner.Run, error) {
		if task.Job.Name == "stream" {
			time.Sleep(shortLease/2 + time.Duration(started.Add(1)%2)*shortLease/4)
		}
		return echo(ctx, task)
	}, cores(2), quickLease)
	other, _ := r.NewTenant(t, store.Tenant{Name: "other"})
	r.submitBatch(other, named("stream"), 1000)
	eventually(t, "the stream began", func() bool { return started.Load() >= 2 })
	r.result(r.submit(sized("large", 2)))
	if count := started.Load(); count > 20 {
		t.Errorf("%d small jobs started first", count)
	}
}

func TestAReservedJobRunsOnAnotherWorkerThatHasCapacity(t *testing.T) {
	for name, size := range map[string]int{"of the same size": 2, "larger": 3} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			r.startWorker(blocking, cores(2), quickLease)
			r.awaitRunning(r.submit(named("long")))
			large := r.awaitReason(r.submit(sized("large", 2)), "2 CPUs")
			second, _ := r.startWorker(blocking, cores(size), quickLease)
			if result := r.result(large); result.Worker != second.ID() {
				t.Errorf("the job came to %+v", result)
			}
		})
	}
}
