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
	// answerPatience is how long a reader who does not follow waits for the worker to send what it has.
	answerPatience = 3 * time.Second
	outputTimeout  = time.Second
	// waitingInterval is how often a queued job is read for why it waits, which nothing announces.
	waitingInterval = 10 * time.Second
)

// Cursor is a place in a job's events: how much of which attempt's streams has been told.
type Cursor struct {
	attempt        uint64
	stdout, stderr int
}

// DoneCursor is that of the last event. No more follow it.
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

// follower is the state of one Events.
type follower struct {
	*Watcher
	cursor Cursor
	// progress is what was last told of the job, and attempt its latest.
	progress jobs.Progress
	attempt  output.Attempt

	yield   func(jobs.Event, error) bool
	stopped bool
}

func (f *follower) run(ctx context.Context, tenant int32, id string, follow bool) error {
	changed, forgetChanged := watch(id, f.ended, f.changed)
	defer forgetChanged()
	printed, forgetPrinted := watch(id, f.printed)
	defer forgetPrinted()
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
			if f.note(result); result.State == jobs.StateDone {
				f.finish(ctx, result)
				return nil
			}
		}
		if stale || ticked {
			f.bus.Publish(notify.Followed, f.progress.ID)
		}
		fresh := f.progress.State == jobs.StateRunning && f.relay(ctx)
		if !follow && (answered || f.progress.State == jobs.StateQueued || time.Since(began) > answerPatience) {
			return nil
		}
		if !fresh && (stale || ticked) {
			f.stopped = f.stopped || !f.yield(jobs.Event{}, nil)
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

func (f *follower) tell(event jobs.Event) {
	if event.Cursor = f.cursor.String(); event.Type == jobs.EventDone {
		event.Cursor = DoneCursor
	}
	f.stopped = f.stopped || !f.yield(event, nil)
}

// note tells what has changed: first that the output so far is void, and then the state.
func (f *follower) note(result jobs.Result) {
	var attempt uint64
	if f.attempt = (output.Attempt{JobID: result.ID, Worker: result.Worker, Number: result.Attempts}); result.Worker != "" {
		hash := fnv.New64a()
		fmt.Fprint(hash, f.attempt)
		attempt = hash.Sum64()
	}
	if before := f.cursor; attempt != before.attempt {
		if f.cursor = (Cursor{attempt: attempt}); before.stdout+before.stderr > 0 {
			f.tell(jobs.Event{Type: jobs.EventRestart})
		}
	}
	told := f.progress
	f.progress = result.Progress
	if result.State != jobs.StateDone && (result.State != told.State || result.Waiting != told.Waiting || result.Attempts != told.Attempts) {
		f.tell(jobs.Event{Type: jobs.EventState, Result: &result})
	}
}

// relay tells the output that Redis holds, and says whether any was new. If Redis fails, the result will do.
func (f *follower) relay(ctx context.Context) (fresh bool) {
	for !f.stopped {
		before := f.cursor
		call, cancel := context.WithTimeout(ctx, outputTimeout)
		pieces, _ := output.Read(call, f.redis, f.attempt, before.stdout+before.stderr)
		cancel()
		for _, piece := range pieces {
			f.tellOutput(piece.Stream, piece.Offset, piece.Data)
		}
		if f.cursor == before {
			break
		}
		fresh = true
	}
	return fresh
}

// tellOutput tells the part of data, which starts at offset in its stream, that comes next.
func (f *follower) tellOutput(stream jobs.EventType, offset int, data []byte) {
	told := &f.cursor.stdout
	if stream == jobs.EventStderr {
		told = &f.cursor.stderr
	}
	for *told >= offset && *told-offset < len(data) && !f.stopped {
		next := data[*told-offset:]
		if len(next) > maxEventBytes {
			next = next[:jobs.WholeRunes(next[:maxEventBytes])]
		}
		*told += len(next)
		f.tell(jobs.OutputEvent(stream, next))
	}
}

// finish tells the rest of the output, and the result. A job's output is that of its cases in turn.
func (f *follower) finish(ctx context.Context, result jobs.Result) {
	if f.progress.Worker != "" && time.Since(result.FinishedAt) < time.Minute {
		f.relay(ctx) // Redis knows in which order the two streams were written.
	}
	var stdout, stderr int
	tell := func(run *jobs.Execution) {
		out, errs := run.StdoutBytes(), run.StderrBytes()
		f.tellOutput(jobs.EventStdout, stdout, out)
		f.tellOutput(jobs.EventStderr, stderr, errs)
		stdout, stderr = stdout+len(out), stderr+len(errs)
	}
	tell(&result.Execution)
	for i := range result.Cases {
		tell(&result.Cases[i].Execution)
	}
	f.tell(jobs.Event{Type: jobs.EventDone, Result: &result})
}
