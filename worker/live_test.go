package worker_test

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"slices"
	"strings"
	"testing"

	"example.com/kiln/api/watch"
	"example.com/kiln/jobs"
	"example.com/kiln/jobs/queue"
	"example.com/kiln/jobs/queue/output"
	"example.com/kiln/sandbox"
	"example.com/kiln/store"
	"example.com/kiln/worker/runner"
)

// scriptedRunner is a runner that prints what the test sends it. "fail" fails the attempt, and "end" ends it.
type scriptedRunner chan string

func (lines scriptedRunner) run(ctx context.Context, task runner.Task) (run runner.Run, _ error) {
	var printed []byte
	for {
		select {
		case <-ctx.Done():
			return run, ctx.Err()
		case line := <-lines:
			switch line {
			case "fail":
				return run, errors.New("the test said so")
			case "end":
				run.Outcome.Status = jobs.StatusOK
				run.Outcome.SetOutput(printed, nil)
				return run, nil
			}
			printed = append(printed, line...)
			if task.Follow != nil {
				task.Follow(sandbox.Stdout, []byte(line))
			}
		}
	}
}

// reader pulls a job's events one at a time, and so is as slow as the test likes.
type reader struct {
	t    testing.TB
	next func() (jobs.Event, error, bool)
}

func (r *rig) follow(id, cursor string) reader {
	ctx, cancel := context.WithTimeout(r.t.Context(), testTimeout)
	next, stop := iter.Pull2(r.watch.Events(ctx, r.Caller.Tenant.ID, id, must(watch.ParseCursor(cursor)), true))
	r.t.Cleanup(func() { cancel(); stop() })
	return reader{r.t, next}
}

// until returns the first event of a type, and the output before it.
func (r reader) until(kind jobs.EventType) (event jobs.Event, output []byte) {
	r.t.Helper()
	for {
		event, err, more := r.next()
		if err != nil || !more {
			r.t.Fatalf("no %s event came: %v", kind, err)
		}
		if event.Type == kind {
			return event, output
		}
		output = append(output, event.Bytes()...)
	}
}

func (r reader) expect(text string) (cursor string) {
	r.t.Helper()
	event, _ := r.until(jobs.EventStdout)
	if event.Text != text {
		r.t.Fatalf("got %q, want %q", event.Text, text)
	}
	return event.Cursor
}

func (r *rig) inRedis(worker, id string) []output.Chunk {
	return must(output.Read(r.t.Context(), r.Conn, output.Attempt{JobID: id, Worker: worker, Number: 1}, 0))
}

func TestOutputResumesThroughAnEmptiedRedisAndARetry(t *testing.T) {
	t.Parallel()
	r, lines := newRig(t), make(scriptedRunner)
	id := r.submit(named("job"))
	first := r.follow(id, "")
	if event, _ := first.until(jobs.EventState); event.Result.State != jobs.StateQueued {
		t.Fatalf("the job is %s", event.Result.State)
	}
	r.startWorker(lines.run)

	lines <- "one\xc3"
	cursor := first.expect("one")
	redis := must(queue.Dial(r.Redis.URL()))
	defer redis.Close()
	check(redis.FlushAll(t.Context()).Err())
	lines <- "\xa9"
	resumed := r.follow(id, cursor)
	resumed.expect("é")

	lines <- "fail"
	lines <- "again"
	resumed.until(jobs.EventRestart)
	resumed.expect("again")
	lines <- "end"
	if _, rest := resumed.until(jobs.EventDone); len(rest) > 0 {
		t.Errorf("%q came twice", rest)
	}

	late := r.follow(id, cursor)
	late.until(jobs.EventRestart)
	late.expect("again")
}

func TestAStalledReaderSlowsNothingAndMissesNothing(t *testing.T) {
	t.Parallel()
	r, lines := newRig(t), make(scriptedRunner)
	r.startWorker(lines.run)
	id := r.submit(named("job"))
	lines <- "start"
	stalled := r.follow(id, "")
	stalled.expect("start")

	// This is more than a worker keeps as live output.
	flood := strings.Repeat("naïve ", 2<<20)
	lines <- flood
	lines <- "end"
	if result := must(r.watch.Job(t.Context(), r.Caller.Tenant.ID, id, testTimeout)); result.Status != jobs.StatusOK {
		t.Fatalf("the job is %s", result.State)
	}
	if _, output := stalled.until(jobs.EventDone); !bytes.Equal(output, []byte(flood)) {
		t.Errorf("got %d bytes, which are not the %d printed", len(output), len(flood))
	}
}

func TestOnlyFollowedAndKeptOutputReachesRedis(t *testing.T) {
	t.Parallel()
	r, lines := newRig(t), make(scriptedRunner)
	w, _ := r.startWorker(lines.run)
	for _, policy := range []jobs.OutputPolicy{jobs.OutputAll, jobs.OutputFailed, jobs.OutputNone} {
		job := named("job")
		job.Output = policy
		id := r.submit(job)
		lines <- "text"
		lines <- ""
		if chunks := r.inRedis(w.ID(), id); len(chunks) > 0 {
			t.Errorf("with no follower, Redis has %v", chunks)
		}
		if policy == jobs.OutputAll {
			r.follow(id, "").expect("text")
		}
		var told []string
		for event, err := range r.watch.Events(t.Context(), r.Caller.Tenant.ID, id, watch.Cursor{}, false) {
			check(err)
			told = append(told, event.Text)
		}
		kept := policy == jobs.OutputAll
		if slices.Contains(told, "text") != kept || len(r.inRedis(w.ID(), id)) > 0 != kept {
			t.Errorf("with output %s, a reader is told %q", policy, told)
		}
		lines <- "end"
	}
}

func TestAHeldSandboxRunsAgainOnlyUntilItHasTakenAStep(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t), t.Context()
	id := must(r.gate.Sandbox(ctx, r.Caller, "", jobs.Job{})).ID
	started := must(r.gate.Step(ctx, r.Caller, "", id, named("started"))).ID
	waiting := must(r.gate.Step(ctx, r.Caller, "", id, named("waiting"))).ID
	stale := r.claimAndVanish().Lease
	must(r.Store.Requeue(ctx, "w", store.FailedAttempt{Lease: stale}))
	if _, err := r.Store.NextStep(ctx, "stale", stale); !errors.Is(err, store.ErrNotFound) {
		t.Fatalf("a worker that has lost the sandbox gets %v", err)
	}

	lease := r.claimAndVanish().Lease
	if step := must(r.Store.NextStep(ctx, "lost", lease)); step.ID != started {
		t.Fatalf("the first step is %s, want %s", step.ID, started)
	}
	r.startWorker(echo, quickLease)
	for id, want := range map[string]jobs.Status{id: jobs.StatusInfraError, started: jobs.StatusInfraError, waiting: jobs.StatusCancelled} {
		if result := r.result(id); result.Status != want || !strings.Contains(result.Message, "worker was lost") {
			t.Errorf("%q came to %+v", result.Name, result)
		}
	}
}
