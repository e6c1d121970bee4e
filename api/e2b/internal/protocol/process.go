package protocol

import (
	"context"
	"io"
	"net/http"
	"slices"

	"example.com/kiln/api/live"
	"example.com/kiln/jobs"
)

// Input writes any number of bytes to a process's stdin, and with closeAfter then ends that.
func (s Sandbox) Input(ctx context.Context, pid int, data []byte, closeAfter bool) error {
	for part := range slices.Chunk(data, jobs.MaxInputBytes) {
		if err := s.Sandbox.Input(ctx, pid, part, false); err != nil {
			return err
		}
	}
	if !closeAfter {
		return nil
	}
	return s.Sandbox.Input(ctx, pid, nil, true)
}

// The places in a process's output from which to follow it.
const (
	FromStart = ""
	FromNow   = "999999999999999999"
)

// Follower reads a process's output and its end. The SDKs cannot resume a stream, so it attaches again
// by itself when the sandbox has moved or the relay has broken.
type Follower struct {
	// Process is the process's state at the start.
	Process jobs.Process

	box        Sandbox
	cursor     string
	attachment *live.Attachment
	done       bool
}

// reattachTries gives a sandbox about half a minute to come back.
const reattachTries = 15

// Follow attaches to a process until ctx ends.
func (s Sandbox) Follow(ctx context.Context, pid int, from string) (*Follower, error) {
	f := &Follower{box: s, cursor: from, Process: jobs.Process{PID: pid}}
	return f, f.attach(ctx)
}

func (f *Follower) attach(ctx context.Context) (err error) {
	if f.attachment, err = f.box.Attach(ctx, f.Process.PID, f.cursor, true); err != nil {
		return err
	}
	state, err := f.attachment.Next()
	if err != nil {
		f.attachment.Close()
		return err
	}
	f.Process, f.cursor = *state.Process, state.Cursor
	return nil
}

// Next returns output or the end, and then io.EOF. The process goes on whatever it returns.
func (f *Follower) Next(ctx context.Context) (jobs.ProcessEvent, error) {
	if f.done {
		return jobs.ProcessEvent{}, io.EOF
	}
	event, err := f.attachment.Next()
	for try := 0; HasStatus(err, http.StatusServiceUnavailable) && ctx.Err() == nil && try < reattachTries; try++ {
		if try == 0 {
			f.attachment.Close()
		}
		if err = f.attach(ctx); err == nil {
			event, err = f.attachment.Next()
		}
	}
	f.cursor, f.done = event.Cursor, event.Type == jobs.EventDone
	return event, err
}
