package sandbox

import (
	"context"
	"fmt"
	"io"
	"syscall"

	"example.com/kiln/sandbox/wire"
)

// Spawn starts a live process as user, and returns at once. A *RefusedError says why it could not be started.
func (l *Live) Spawn(ctx context.Context, user string, spawn wire.Spawn) (wire.Process, error) {
	answer, err := l.ask(ctx, wire.Call{Op: wire.OpSpawn, User: user, Spawn: &spawn})
	if err != nil {
		return wire.Process{}, err
	}
	return only(answer.Processes)
}

func only[T any](items []T) (item T, err error) {
	if len(items) != 1 {
		return item, fmt.Errorf("%w: an answer has %d items, not one", wire.ErrProtocol, len(items))
	}
	return items[0], nil
}

// Processes lists the live processes that run, and those that ended last, oldest first.
func (l *Live) Processes(ctx context.Context) ([]wire.Process, error) {
	answer, err := l.ask(ctx, wire.Call{Op: wire.OpProcesses})
	const most = wire.MaxProcesses + wire.MaxEndedProcesses
	return answer.Processes[:min(len(answer.Processes), most)], err
}

// Input writes data to a live process's stdin, and returns once the process or its pipe has taken all of it.
// With closeAfter, the process then sees the end of its input. The Errno is EPIPE if its input is closed.
func (l *Live) Input(ctx context.Context, pid int, data io.Reader, closeAfter bool) error {
	return l.send(ctx, wire.Call{Op: wire.OpInput, PID: pid, CloseInput: closeAfter}, data)
}

// Signal signals a live process's group. SIGKILL also reaches all else that the process has started.
// Here and in the other calls, the Errno is ESRCH for a pid that is not listed.
func (l *Live) Signal(ctx context.Context, pid int, signal syscall.Signal) error {
	_, err := l.ask(ctx, wire.Call{Op: wire.OpSignal, PID: pid, Signal: signal})
	return err
}

// Resize changes the size of a live process's terminal. The Errno is ENOTTY if it has none.
func (l *Live) Resize(ctx context.Context, pid int, size wire.TerminalSize) error {
	_, err := l.ask(ctx, wire.Call{Op: wire.OpResize, PID: pid, Size: size})
	return err
}

// Attachment reads a live process's output. While it is open no output is lost: the process waits for it.
type Attachment struct {
	// Process is the process's state at the start.
	Process wire.Process
	call    *liveCall
	offset  int64
}

// Output is a chunk of one stream, or the end of the process.
type Output struct {
	Stream Stream
	// Offset is the number of bytes, of both streams, that came before. It jumps where output was dropped.
	Offset int64
	Data   []byte
	// Exit is set in the last Output, which has no data.
	Exit *wire.Exit
}

// Attach reads a live process's output from offset, or from now on if that is negative. The last
// wire.KeptOutputBytes are kept for it. The attachment lasts until ctx ends, and must be closed.
func (l *Live) Attach(ctx context.Context, pid int, offset int64) (*Attachment, error) {
	c, answer, err := l.begin(ctx, wire.Call{Op: wire.OpAttach, PID: pid, Offset: offset})
	if err != nil {
		return nil, err
	}
	process, err := only(answer.Processes)
	if err != nil {
		c.hangUp()
		return nil, err
	}
	return &Attachment{Process: process, call: c, offset: answer.Offset}, nil
}

// Next waits for the next output. It must not be called after the Exit.
func (a *Attachment) Next() (Output, error) {
	for {
		frame, err := a.call.conn.Read()
		if err != nil {
			return Output{}, a.call.explain(err)
		}
		output := Output{Stream: Stdout, Offset: a.offset}
		switch frame.Kind {
		case wire.KindStdout, wire.KindStderr:
			if frame.Kind == wire.KindStderr {
				output.Stream = Stderr
			}
			output.Data = frame.Payload
			a.offset += int64(len(frame.Payload))
			return output, nil
		case wire.KindExit:
			output.Exit = &wire.Exit{}
			return output, frame.Decode(output.Exit)
		}
		answer, err := decodeAnswer(frame)
		if err != nil {
			return Output{}, err
		}
		a.offset = answer.Offset
	}
}

// Close detaches. The process goes on.
func (a *Attachment) Close() { a.call.hangUp() }
