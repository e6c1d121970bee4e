package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"net/url"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"

	"example.com/kiln/jobs"
)

func processPath(sandbox string, pid int) string {
	return sandboxPath(sandbox) + "/processes/" + strconv.Itoa(pid)
}

// StartProcess starts a live process in a held sandbox, beside its steps and its other processes, and returns
// at once. It waits for a sandbox that is still queued. The process starts at most once, even if the call is retried.
func (c *Client) StartProcess(ctx context.Context, sandbox string, spec jobs.ProcessSpec, options ...Option) (jobs.Process, error) {
	body, err := marshal(spec)
	if err != nil {
		return jobs.Process{}, err
	}
	return call[jobs.Process](ctx, c, submission(sandboxPath(sandbox)+"/processes", section(body), options))
}

// Processes lists a sandbox's live processes: those that run and those that ended last, oldest first.
func (c *Client) Processes(ctx context.Context, sandbox string) ([]jobs.Process, error) {
	processes, _, err := pageOf[jobs.Process](ctx, c, get(sandboxPath(sandbox)+"/processes", nil), "processes")
	return processes, err
}

// Process returns a live process as it stands.
func (c *Client) Process(ctx context.Context, sandbox string, pid int) (jobs.Process, error) {
	return call[jobs.Process](ctx, c, get(processPath(sandbox, pid), nil))
}

// ProcessEvents yields a live process's output as it comes, and finally an EventDone. It starts after the
// event that had cursor, or at the first byte if that is empty. If the connection breaks, it resumes where it was.
// The sequence ends after an error. Leaving it early does not stop the process.
func (c *Client) ProcessEvents(ctx context.Context, sandbox string, pid int, cursor string) iter.Seq2[jobs.ProcessEvent, error] {
	return c.processEvents(ctx, processPath(sandbox, pid), cursor, true)
}

// ProcessEventsSoFar is like ProcessEvents, but does not wait for more output.
func (c *Client) ProcessEventsSoFar(ctx context.Context, sandbox string, pid int, cursor string) iter.Seq2[jobs.ProcessEvent, error] {
	return c.processEvents(ctx, processPath(sandbox, pid), cursor, false)
}

var errProcessEventsEnded = errors.New("the stream of events ended before the process did")

func (c *Client) processEvents(ctx context.Context, path, cursor string, follow bool) iter.Seq2[jobs.ProcessEvent, error] {
	return func(yield func(jobs.ProcessEvent, error) bool) {
		query := url.Values{"follow": {strconv.FormatBool(follow)}, "cursor": {cursor}}
		var earlyEnd error
		if follow {
			earlyEnd = errProcessEventsEnded
		}
		if err := c.stream(ctx, get(path+"/events", query), earlyEnd, func(line []byte) bool {
			data, ok := bytes.CutPrefix(line, []byte("data:"))
			if !ok {
				return true
			}
			var event jobs.ProcessEvent
			if err := json.Unmarshal(data, &event); err != nil {
				yield(jobs.ProcessEvent{}, fmt.Errorf("reading an event: %w", err))
				return false
			}
			query.Set("cursor", event.Cursor)
			more := yield(event, nil)
			return more && event.Type != jobs.EventDone
		}); err != nil {
			yield(jobs.ProcessEvent{}, err)
		}
	}
}

// WaitForProcess returns a live process once it is done. Its output is passed over.
func (c *Client) WaitForProcess(ctx context.Context, sandbox string, pid int) (jobs.Process, error) {
	process, err := c.Process(ctx, sandbox, pid)
	if err != nil || process.State == jobs.StateDone {
		return process, err
	}
	for event, err := range c.ProcessEvents(ctx, sandbox, pid, strconv.FormatInt(process.OutputBytes, 10)) {
		if err != nil {
			return jobs.Process{}, err
		}
		if event.Process != nil {
			process = *event.Process
		}
	}
	return process, nil
}

// WriteStdin writes to the input of a live process, and returns once the process or its pipe has taken all of data.
// No byte is written twice, even if the call is retried. If the input is closed, the problem's Errno is EPIPE.
func (c *Client) WriteStdin(ctx context.Context, sandbox string, pid int, data []byte) error {
	for chunk := range slices.Chunk(data, jobs.MaxInputBytes) {
		r := submission(processPath(sandbox, pid)+"/stdin", section(chunk), nil)
		r.contentType = bytesType
		if _, err := c.fetch(ctx, r); err != nil {
			return err
		}
	}
	return nil
}

const bytesType = "application/octet-stream"

// CloseStdin ends the input of a live process. A terminal gets Ctrl-D.
func (c *Client) CloseStdin(ctx context.Context, sandbox string, pid int) error {
	r := submission(processPath(sandbox, pid)+"/stdin", nil, nil)
	r.query = url.Values{"close": {"true"}}
	_, err := c.fetch(ctx, r)
	return err
}

// SignalProcess sends a signal, such as "SIGINT", to a live process's group.
// "SIGKILL" also reaches all else that the process has started, even after it has ended.
func (c *Client) SignalProcess(ctx context.Context, sandbox string, pid int, signal string) error {
	return c.control(ctx, processPath(sandbox, pid)+"/signal", map[string]string{"signal": signal})
}

// ResizeTerminal changes the size of a live process's terminal.
func (c *Client) ResizeTerminal(ctx context.Context, sandbox string, pid int, size jobs.TerminalSize) error {
	return c.control(ctx, processPath(sandbox, pid)+"/resize", size)
}

func (c *Client) control(ctx context.Context, path string, value any) error {
	body, err := marshal(value)
	if err != nil {
		return err
	}
	_, err = c.fetch(ctx, submission(path, section(body), nil))
	return err
}
