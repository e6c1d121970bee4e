package worker_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"example.com/kiln/jobs"
	"example.com/kiln/store/local"
	"example.com/kiln/store/storetest"
	"example.com/kiln/worker"
	"example.com/kiln/worker/runner"
)

// These measure the queue and the store alone, on the private stack with its
// usual durability. Each does a fixed amount of work: run them with -benchtime 1x.

const benchSlots = 64

// doNothing runs no code, but leaves the audit events that a real run does.
func doNothing(ctx context.Context, task runner.Task) (runner.Run, error) {
	run, err := echo(ctx, task)
	run.Events = []jobs.AuditEvent{
		{Time: time.Now(), Kind: jobs.AuditSandbox, Detail: map[string]any{"backend": "none", "image": task.Job.Image, "limits": task.Job.Limits}},
		{Time: time.Now(), Kind: jobs.AuditCommand, Detail: map[string]any{"argv": []string{"python3", "main.py"}}},
	}
	return run, err
}

// discardLog makes a worker format its log, at the usual cost, and throw it away.
func discardLog(config *worker.Config) { config.Log = slog.New(slog.NewTextHandler(io.Discard, nil)) }

type bench struct {
	*rig
	stack *local.Stack
}

func newBench(b *testing.B) bench {
	r, stack := newStackRig(b)
	return bench{r, stack}
}

// admit streams a batch in, so that its JSON is never whole in memory.
func (b bench) admit(count int) string {
	body, writer := io.Pipe()
	go func() {
		part := []byte(`{"defaults":{"language":"python"},"jobs":[`)
		for i := range count {
			part = fmt.Appendf(part, `{"name":"job-%d","code":"print(%[1]d)","expected_stdout":"%[1]d"},`, i)
			if len(part) > 32<<10 && i < count-1 {
				must(writer.Write(part))
				part = part[:0]
			}
		}
		must(writer.Write(append(part[:len(part)-1], "]}"...)))
		check(writer.Close())
	}()
	return must(b.gate.Batch(b.t.Context(), b.Caller, "", body)).ID
}

// drain returns the jobs a second at which a worker finishes a batch that is waiting.
func (b bench) drain(batch string) float64 {
	began := time.Now()
	_, stop := b.startWorker(doNothing, slots(benchSlots), discardLog)
	defer stop()
	status := must(b.watch.Batch(b.t.Context(), b.Caller.Tenant.ID, batch, time.Hour))
	if status.Statuses[jobs.StatusOK] != status.Total {
		b.t.Fatalf("the batch came to %+v", status)
	}
	return float64(status.Total) / time.Since(began).Seconds()
}

// cpu returns the CPU time that this process, Postgres and Redis have used.
func (b bench) cpu() (used [3]time.Duration) {
	add := func(which int, pid string, fields ...int) {
		stat, err := os.ReadFile("/proc/" + pid + "/stat")
		if err != nil {
			return // It has just ended, and is in its parent's count.
		}
		after := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
		for _, field := range fields {
			used[which] += time.Duration(must(strconv.Atoi(after[field-3]))) * 10 * time.Millisecond
		}
	}
	const user, system, childrenUser, childrenSystem = 14, 15, 16, 17
	postgres := strconv.Itoa(b.stack.Postgres.PID())
	add(0, "self", user, system)
	add(1, postgres, user, system, childrenUser, childrenSystem)
	add(2, strconv.Itoa(b.stack.Redis.PID()), user, system)
	for _, stat := range must(os.ReadDir("/proc")) {
		if status, _ := os.ReadFile("/proc/" + stat.Name() + "/status"); bytes.Contains(status, []byte("\nPPid:\t"+postgres+"\n")) {
			add(1, stat.Name(), user, system)
		}
	}
	return used
}

// meter reports the CPU time of work, divided by count.
func (b bench) meter(report *testing.B, unit string, count float64, work func()) {
	before := b.cpu()
	work()
	for i, used := range b.cpu() {
		report.ReportMetric(float64((used-before[i]).Microseconds())/count, []string{"kiln", "postgres", "redis"}[i]+"-cpu-µs/"+unit)
	}
	report.ReportMetric(0, "ns/op")
}

// copyHistory copies finished jobs, with their batch, results and audit rows, under new ids from the past.
const copyHistory = `
	create function pg_temp.past(id uuid, copy integer) returns uuid immutable language sql
		return (lpad(to_hex(copy), 4, '0') || substr(id::text, 5))::uuid;
	insert into batches (id, tenant_id, name, total, done, tally, lanes, finished_at)
		select pg_temp.past(id, n), tenant_id, name, total, done, tally, lanes, finished_at from generate_series(1, %[1]d) n, batches;
	insert into jobs (id, batch_id, tenant_id, position, name, spec)
		select pg_temp.past(id, n), pg_temp.past(batch_id, n), tenant_id, position, name, spec from generate_series(1, %[1]d) n, jobs order by 1;
	insert into results (job_id, batch_id, finish_order, attempts, size, status, verdict, worker, outcome, stdout, stderr)
		select pg_temp.past(job_id, n), pg_temp.past(batch_id, n), finish_order, attempts, size, status, verdict, worker, outcome, stdout, stderr
		from generate_series(1, %[1]d) n, results order by 1;
	insert into audit (job_id, batch_id, tenant_id, attempt, kind, actor, detail)
		select pg_temp.past(job_id, n), pg_temp.past(batch_id, n), tenant_id, attempt, kind, actor, detail from generate_series(1, %[1]d) n, audit order by 1`

// BenchmarkDrain runs 50,000 jobs on an empty database, and again with a million finished jobs in it.
func BenchmarkDrain(b *testing.B) {
	const count = 50_000
	stack := newBench(b)
	var emptyRate float64
	measure := func(b *testing.B) (rate float64) {
		batch := stack.admit(count)
		stack.meter(b, "job", count, func() { rate = stack.drain(batch) })
		b.ReportMetric(rate, "jobs/s")
		return rate
	}
	b.Run("empty", func(b *testing.B) { emptyRate = measure(b) })
	b.Run("million", func(b *testing.B) {
		if emptyRate == 0 {
			b.Skip("it needs the jobs of the run on an empty database")
		}
		owner := storetest.Connect(b, stack.stack.Postgres.OwnerURL())
		// A million rows take days to gather, and vacuum keeps up with them.
		for _, sql := range []string{fmt.Sprintf(copyHistory, 1_000_000/count-1), "vacuum analyze", "checkpoint"} {
			must(owner.Exec(b.Context(), sql))
		}
		b.ReportMetric(measure(b)/emptyRate, "of-empty")
	})
}

// BenchmarkBatch runs a batch at two sizes, one ten times the other.
func BenchmarkBatch(b *testing.B) {
	for _, count := range []int{10_000, 100_000} {
		b.Run(strconv.Itoa(count), func(b *testing.B) {
			stack := newBench(b)
			b.ReportMetric(float64(count)/stack.drain(stack.admit(count)), "run-s")
			b.ReportMetric(0, "ns/op")
		})
	}
}

// BenchmarkOneAtATime is the time from submit to result on an idle service.
func BenchmarkOneAtATime(b *testing.B) {
	stack := newBench(b)
	stack.startWorker(doNothing, slots(2), discardLog, func(c *worker.Config) { c.Redis, c.Bus = stack.Conn, stack.Bus })
	times := make([]float64, 2000)
	stack.meter(b, "job", float64(len(times)), func() {
		for i := range times {
			began := time.Now()
			stack.result(stack.submit(named("x")))
			times[i] = time.Since(began).Seconds() * 1000
		}
	})
	slices.Sort(times)
	b.ReportMetric(times[len(times)/2], "median-ms")
	b.ReportMetric(times[len(times)*99/100], "p99-ms")
}

// BenchmarkIdle is the cost of a stack with nothing to do. 10,000 µs a second is 1% of a core.
func BenchmarkIdle(b *testing.B) {
	const span = 20 * time.Second
	stack := newBench(b)
	stack.startWorker(doNothing)
	ctx, cancel := context.WithTimeout(b.Context(), span)
	defer cancel()
	stack.meter(b, "s", span.Seconds(), func() { check(stack.gate.ServeRedis(ctx)) })
}
