package watch

import (
	"context"
	"fmt"
	"hash/fnv"
	"iter"
	"time"

	"example.com/kiln/jobs"
	"example.com/kiln/jobs/queue/notify"
	"example.com/kiln/jobs/queue/output"
	"example.com/kiln/store"
)

const (
	// maxEventBytes bounds the output in one event.
	maxEventBytes = 64 << 10
	// workerTimeout is how long a reader that does not follow waits for the worker to send the output so far.
	workerTimeout = 3 * time.Second
	outputTimeout = time.Second
	// waitingInterval is how often a queued job is read again. The reason why it waits can change without a
	// notification.
	waitingInterval = 10 * time.Second
)

// Cursor is a position in a job's events: an attempt, and how many bytes of each of its streams have been sent.
type Cursor struct {
	attempt        uint64
	stdout, stderr int
}

// DoneCursor is the cursor of a job's last event.
const DoneCursor = "done"

const cursorForm = "%x.%d.%d"

func (c Cursor) String() string { return fmt.Sprintf(cursorForm, c.attempt, c.stdout, c.stderr) }

// ParseCursor reads the cursor of any event but the last. The empty one is the start.
func ParseCursor(text string) (c Cursor, err error) {
	if text == "" {
		return c, nil
	}
	if _, err := fmt.Sscanf(text, cursorForm, &c.attempt, &c.stdout, &c.stderr); err != nil || c.String() != text || min(c.stdout, c.stderr) < 0 {
		return Cursor{}, store.ErrBadCursor
	}
	return c, nil
}

// Events yields a job's events after from, until it is done or, without follow, up to the
// present. Output comes from Redis while the job runs, and whatever is left from its result,
// so none is ever skipped. While nothing happens it yields an empty event about once a second.
func (w *Watcher) Events(ctx context.Context, tenant int32, id string, from Cursor, follow bool) iter.Seq2[jobs.Event, error] {
	return func(yield func(jobs.Event, error) bool) {
		f := &follower{Watcher: w, cursor: from, yield: yield}
		if err := f.run(ctx, tenant, id, follow); err != nil && !f.stopped {
			yield(jobs.Event{}, err)
		}
	}
}

// follower holds the state of one call of Events.
type follower struct {
	*Watcher
	cursor Cursor
	// progress is the job as it was last read, and attempt is its latest attempt.
	progress jobs.Progress
	attempt  output.Attempt

	yield   func(jobs.Event, error) bool
	stopped bool
}

func (f *follower) run(ctx context.Context, tenant int32, id string, follow bool) error {
	changed, unsubscribeChanged := subscribe(id, f.finished, f.changed)
	defer unsubscribeChanged()
	printed, unsubscribePrinted := subscribe(id, f.printed)
	defer unsubscribePrinted()
	poll := time.NewTicker(pollInterval)
	defer poll.Stop()

	began, answered := time.Now(), false
	var lastRead time.Time
	for stale, ticked := true, false; !f.stopped; {
		if stale {
			lastRead = time.Now()
			result, err := f.store.Result(ctx, tenant, id)
			if err != nil {
				return err
			}
			f.emitChanges(result)
			if result.State == jobs.StateDone {
				f.finish(ctx, result)
				return nil
			}
		}
		if stale || ticked {
			f.bus.Publish(notify.Followed, f.progress.ID)
		}
		fresh := false
		if f.progress.State == jobs.StateRunning {
			fresh = f.relay(ctx)
		}
		if !follow && (answered || f.progress.State == jobs.StateQueued || time.Since(began) > workerTimeout) {
			return nil
		}
		if !fresh && (stale || ticked) {
			f.send(jobs.Event{})
		}
		queued := f.progress.State == jobs.StateQueued
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-printed:
			stale, ticked, answered = queued, false, true
		case <-changed:
			stale, ticked = true, false
		case <-poll.C:
			stale, ticked = queued && time.Since(lastRead) >= waitingInterval, true
		}
	}
	return nil
}

// emit sends an event with the current cursor.
func (f *follower) emit(event jobs.Event) {
	event.Cursor = f.cursor.String()
	if event.Type == jobs.EventDone {
		event.Cursor = DoneCursor
	}
	f.send(event)
}

// send yields the event, unless the reader has stopped.
func (f *follower) send(event jobs.Event) {
	if !f.stopped {
		f.stopped = !f.yield(event, nil)
	}
}

// emitChanges sends a restart event if the output so far belongs to an earlier attempt, and then a state event if
// the state has changed.
func (f *follower) emitChanges(result jobs.Result) {
	var attempt uint64
	f.attempt = output.Attempt{JobID: result.ID, Worker: result.Worker, Number: result.Attempts}
	if result.Worker != "" {
		hash := fnv.New64a()
		fmt.Fprint(hash, f.attempt)
		attempt = hash.Sum64()
	}
	if before := f.cursor; attempt != before.attempt {
		f.cursor = Cursor{attempt: attempt}
		if before.stdout+before.stderr > 0 {
			f.emit(jobs.Event{Type: jobs.EventRestart})
		}
	}
	previous := f.progress
	f.progress = result.Progress
	if result.State != jobs.StateDone && (result.State != previous.State || result.Waiting != previous.Waiting || result.Attempts != previous.Attempts) {
		f.emit(jobs.Event{Type: jobs.EventState, Result: &result})
	}
}

// relay sends the output that Redis holds, and reports whether any was new. It ignores Redis errors, since the
// result has all of the output too.
func (f *follower) relay(ctx context.Context) (fresh bool) {
	for !f.stopped {
		before := f.cursor
		call, cancel := context.WithTimeout(ctx, outputTimeout)
		chunks, _ := output.Read(call, f.redis, f.attempt, before.stdout+before.stderr)
		cancel()
		for _, chunk := range chunks {
			f.emitOutput(chunk.Stream, chunk.Offset, chunk.Data)
		}
		if f.cursor == before {
			break
		}
		fresh = true
	}
	return fresh
}

// emitOutput sends the part of data that has not been sent yet. data starts at offset in its stream.
func (f *follower) emitOutput(stream jobs.EventType, offset int, data []byte) {
	sent := &f.cursor.stdout
	if stream == jobs.EventStderr {
		sent = &f.cursor.stderr
	}
	for *sent >= offset && *sent-offset < len(data) && !f.stopped {
		next := data[*sent-offset:]
		if len(next) > maxEventBytes {
			next = next[:jobs.WholeRunes(next[:maxEventBytes])]
		}
		*sent += len(next)
		f.emit(jobs.OutputEvent(stream, next))
	}
}

// finish sends the rest of the output, and then the result. The output of a job with cases is that of each case in
// turn.
func (f *follower) finish(ctx context.Context, result jobs.Result) {
	if f.progress.Worker != "" && time.Since(result.FinishedAt) < time.Minute {
		f.relay(ctx) // Redis knows in which order the two streams were written.
	}
	var stdout, stderr int
	emitRun := func(run *jobs.Execution) {
		out, errs := run.StdoutBytes(), run.StderrBytes()
		f.emitOutput(jobs.EventStdout, stdout, out)
		f.emitOutput(jobs.EventStderr, stderr, errs)
		stdout, stderr = stdout+len(out), stderr+len(errs)
	}
	emitRun(&result.Execution)
	for i := range result.Cases {
		emitRun(&result.Cases[i].Execution)
	}
	f.emit(jobs.Event{Type: jobs.EventDone, Result: &result})
}
