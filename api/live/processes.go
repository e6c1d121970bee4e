package live

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"

	"example.com/kiln/jobs"
	"example.com/kiln/jobs/queue/livecall"
)

// Start starts a live process, and returns at once. Its command is in the audit log before it starts.
func (s Sandbox) Start(ctx context.Context, spec jobs.ProcessSpec) (jobs.Process, error) {
	if err := spec.Check(); err != nil {
		return jobs.Process{}, err
	}
	answer, err := s.ask(ctx, livecall.Call{Op: livecall.Start, Spec: &spec})
	return answer.Process, err
}

// Processes lists the live processes that run, and those that ended last, oldest first.
func (s Sandbox) Processes(ctx context.Context) ([]jobs.Process, error) {
	answer, err := s.ask(ctx, livecall.Call{Op: livecall.Processes})
	return answer.Processes, err
}

// Process returns one of those that Processes lists.
func (s Sandbox) Process(ctx context.Context, pid int) (jobs.Process, error) {
	processes, err := s.Processes(ctx)
	if err != nil {
		return jobs.Process{}, err
	}
	i := slices.IndexFunc(processes, func(process jobs.Process) bool { return process.PID == pid })
	if i < 0 {
		refusal := problem(http.StatusNotFound, "the sandbox has no live process %d", pid)
		refusal.Errno = "ESRCH"
		return jobs.Process{}, refusal
	}
	return processes[i], nil
}

// Input writes at most jobs.MaxInputBytes to a process's stdin, and returns once the process or its pipe has taken them.
// With closeAfter, the process then sees the end of its input.
func (s Sandbox) Input(ctx context.Context, pid int, data []byte, closeAfter bool) error {
	if len(data) > jobs.MaxInputBytes {
		return problem(http.StatusRequestEntityTooLarge, "the input is larger than the maximum of %d KiB; send it in parts", jobs.MaxInputBytes>>10)
	}
	_, err := s.ask(ctx, livecall.Call{Op: livecall.Input, PID: pid, Data: data, CloseInput: closeAfter})
	return err
}

// Signal sends a signal, such as "SIGINT", to a process's group. SIGKILL also reaches all else that the process has started.
func (s Sandbox) Signal(ctx context.Context, pid int, signal string) error {
	_, err := s.ask(ctx, livecall.Call{Op: livecall.Signal, PID: pid, Signal: jobs.AsText([]byte(signal))})
	return err
}

// Resize changes the size of a process's terminal.
func (s Sandbox) Resize(ctx context.Context, pid int, size jobs.TerminalSize) error {
	if err := size.Check(); err != nil {
		return err
	}
	_, err := s.ask(ctx, livecall.Call{Op: livecall.Resize, PID: pid, Size: size})
	return err
}

// Usage returns what the sandbox's processes and files take now.
func (s Sandbox) Usage(ctx context.Context) (livecall.Usage, error) {
	answer, err := s.ask(ctx, livecall.Call{Op: livecall.Measure})
	return answer.Usage, err
}

// Attachment reads a process's events. While it is open no output is dropped: the process waits for it.
type Attachment struct{ stream *stream }

// Attach reads a process's events after cursor, or from the start if that is empty. Without follow they
// end at the present. The attachment lasts until ctx ends, and must be closed.
func (s Sandbox) Attach(ctx context.Context, pid int, cursor string, follow bool) (*Attachment, error) {
	stream, _, err := s.open(ctx, livecall.Call{Op: livecall.Attach, PID: pid, Cursor: jobs.AsText([]byte(cursor)), Follow: follow})
	if err != nil {
		return nil, err
	}
	return &Attachment{stream}, nil
}

// Next waits for the next event. It returns io.EOF after the last.
func (a *Attachment) Next() (jobs.ProcessEvent, error) {
	answer, err := livecall.Read[livecall.Answer](a.stream.reader)
	if err != nil && !errors.Is(err, io.EOF) {
		err = brokenOff()
	}
	return answer.Event, err
}

// Close detaches. The process goes on.
func (a *Attachment) Close() { _ = a.stream.Close() }
