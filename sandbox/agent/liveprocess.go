package agent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"example.com/kiln/sandbox/wire"
)

// liveProcess is a command that runs beside the steps of a held sandbox.
type liveProcess struct {
	description wire.Process
	tag         uint64
	// pipes holds the agent's ends. On a terminal, stdin and stdout are one file and stderr is nil.
	pipes  *process
	output *outputLog
	// writing keeps the bytes of one Input together.
	writing sync.Mutex
	// reaped is closed when the main process has ended.
	reaped chan struct{}

	// children.mu guards these.
	status unix.WaitStatus
	limit  wire.Limit
	ended  bool
}

func (s *liveServer) spawnLive(request wire.Call) (wire.Answer, error) {
	spawn := request.Spawn
	owner, err := s.findUser(request.User)
	if err != nil {
		return wire.Answer{}, err
	}
	spawn.Dir = owner.expandHome(spawn.Dir)
	var pipes *process
	var theirs []int
	if spawn.Terminal != nil {
		pipes, theirs, err = newTerminal(owner, *spawn.Terminal)
	} else {
		pipes, theirs, err = newProcess(owner, true)
	}
	if err != nil {
		return wire.Answer{}, err
	}
	defer closeAll(theirs)

	p := &liveProcess{pipes: pipes, output: newOutputLog(), reaped: make(chan struct{}), description: wire.Process{
		Argv: shorten(spawn.Argv), Dir: spawn.Dir, User: owner.name, Terminal: spawn.Terminal != nil, Started: time.Now(),
	}}
	err = s.startLive(p, launch{argv: spawn.Argv, env: spawn.Env, dir: spawn.Dir, user: owner, files: theirs, terminal: spawn.Terminal != nil})
	if err != nil {
		pipes.close()
		return wire.Answer{}, err
	}
	if !spawn.Stdin && spawn.Terminal == nil {
		_ = pipes.stdin.Close()
	}
	go s.children.supervise(p, spawn.Wall)
	return wire.Answer{Processes: []wire.Process{p.description}}, nil
}

// shorten keeps the start of a command line, so that a list of processes always fits in a frame.
func shorten(argv []string) (short []string) {
	left := 4 << 10
	for _, arg := range argv {
		if left <= 0 {
			break
		}
		short = append(short, arg[:min(len(arg), left)])
		left -= len(arg) + 1
	}
	return short
}

// newTerminal is newProcess for a pseudo-terminal.
func newTerminal(owner user, size wire.TerminalSize) (p *process, theirs []int, err error) {
	var master, terminal *os.File
	err = owner.do(func() (err error) {
		master, terminal, err = pty.Open()
		return err
	})
	if err != nil {
		return nil, nil, fmt.Errorf("open a terminal: %w", err)
	}
	defer master.Close()
	defer terminal.Close()
	var fds []int
	for _, file := range []*os.File{master, terminal, terminal, terminal} {
		fd, err := unix.FcntlInt(file.Fd(), unix.F_DUPFD_CLOEXEC, 0)
		if err != nil {
			closeAll(fds)
			return nil, nil, os.NewSyscallError("dup", err)
		}
		fds = append(fds, fd)
	}
	ours := pollable(fds[0])
	p = &process{stdin: ours, stdout: ours}
	if err := resize(ours, size); err != nil {
		p.close()
		closeAll(fds[1:])
		return nil, nil, err
	}
	return p, fds[1:], nil
}

func resize(master *os.File, size wire.TerminalSize) error {
	raw, err := master.SyscallConn()
	if err != nil {
		return err
	}
	var failure error
	err = raw.Control(func(fd uintptr) {
		failure = unix.IoctlSetWinsize(int(fd), unix.TIOCSWINSZ, &unix.Winsize{Row: size.Rows, Col: size.Columns})
	})
	return errors.Join(err, failure)
}

// startLive starts the process and lists it, before it can be reaped.
func (a *agent) startLive(p *liveProcess, l launch) (err error) {
	c := &a.children
	c.mu.Lock()
	defer c.mu.Unlock()
	running := 0
	for _, other := range c.live {
		if !other.ended {
			running++
		}
	}
	if running >= wire.MaxProcesses {
		return fmt.Errorf("the sandbox has %d running processes, which is the maximum: %w", running, unix.EAGAIN)
	}
	if p.tag, err = c.tagNextCommand(); err != nil {
		return err
	}
	if p.description.PID, err = a.forkExec(l); err != nil {
		return err
	}
	c.forgetEnded(p.description.PID)
	c.live = append(c.live, p)
	return nil
}

// maxUnreadBytes bounds the output of the processes that are kept only because nobody has attached to them yet.
const maxUnreadBytes = 16 << 20

// forgetEnded drops the ended processes that are no longer listed, and one whose pid is in use again. The caller holds mu.
//
// When many start at once, a process may end long before its caller attaches. So up to wire.MaxProcesses more are kept until one does.
func (c *children) forgetEnded(reusedPID int) {
	ended, unread, unreadBytes := 0, 0, int64(0)
	for i, p := range slices.Backward(c.live) {
		if !p.ended {
			continue
		}
		ended++
		keep := ended <= wire.MaxEndedProcesses
		if bytes, awaited := p.output.awaited(); !keep && awaited {
			unread, unreadBytes = unread+1, unreadBytes+bytes
			keep = unread <= wire.MaxProcesses && unreadBytes <= maxUnreadBytes
		}
		if !keep || p.description.PID == reusedPID {
			c.live[i] = nil
		}
	}
	c.live = slices.DeleteFunc(c.live, func(p *liveProcess) bool { return p == nil })
}

// noteExit records the end of a process, if it is a live one. The caller holds mu.
func (c *children) noteExit(pid int, status unix.WaitStatus) {
	for _, p := range c.live {
		if p.description.PID == pid && !p.ended {
			p.ended, p.status = true, status
			close(p.reaped)
		}
	}
}

// supervise keeps a process's output until its main process has ended.
func (c *children) supervise(p *liveProcess, wall time.Duration) {
	outputs := map[wire.Kind]*os.File{wire.KindStdout: p.pipes.stdout}
	if p.pipes.stderr != nil {
		outputs[wire.KindStderr] = p.pipes.stderr
	}
	var copying sync.WaitGroup
	for kind, pipe := range outputs {
		copying.Go(func() { p.output.copyFrom(kind, pipe) })
	}
	if wall > 0 {
		timer := time.AfterFunc(wall, func() {
			c.mu.Lock()
			if !p.ended {
				p.limit = wire.LimitWall
			}
			c.mu.Unlock()
			_ = c.killTagged(p.tag) // The main process is still waited for.
		})
		defer timer.Stop()
	}

	<-p.reaped
	c.mu.Lock()
	exit := wire.Exit{Wall: time.Since(p.description.Started), Code: p.status.ExitStatus()}
	if p.status.Signaled() {
		exit.Code, exit.Signal, exit.Limit = 0, int(p.status.Signal()), p.limit
	} else if p.limit == wire.LimitWall {
		// A shell whose child was killed first can exit by itself before its own turn.
		exit.Code, exit.Signal, exit.Limit = 0, int(unix.SIGKILL), p.limit
	}
	c.mu.Unlock()
	for _, pipe := range outputs {
		_ = pipe.SetReadDeadline(time.Unix(1, 0))
	}
	copying.Wait()
	// On a terminal this hangs up on the processes that are left, as closing its window would.
	_ = p.pipes.stdin.Close()
	p.output.finish(exit)
	if !p.description.Terminal {
		go discard(p.pipes.stdout)
		go discard(p.pipes.stderr)
	}
}

func (p *liveProcess) describe() wire.Process {
	description := p.description
	description.OutputBytes, description.Exit = p.output.state()
	return description
}

func (c *children) describeLive() (processes []wire.Process) {
	c.mu.Lock()
	defer c.mu.Unlock()
	ended := 0
	for _, p := range slices.Backward(c.live) {
		if p.ended {
			ended++
		}
		if !p.ended || ended <= wire.MaxEndedProcesses {
			processes = append(processes, p.describe())
		}
	}
	slices.Reverse(processes)
	return processes
}

func (c *children) findLive(pid int) (p *liveProcess, ended bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	i := slices.IndexFunc(c.live, func(p *liveProcess) bool { return p.description.PID == pid })
	if i < 0 {
		return nil, false
	}
	return c.live[i], c.live[i].ended
}

func (s *liveServer) answerProcessCall(ctx context.Context, c call) {
	p, ended := s.children.findLive(c.PID)
	var err error
	switch {
	case p == nil:
		err = fmt.Errorf("process %d: %w", c.PID, unix.ESRCH)
	case c.Op == wire.OpAttach:
		p.attach(ctx, c)
		return
	case c.Op == wire.OpSignal && c.Signal == unix.SIGKILL:
		// Even after the main process has ended, this ends what it left behind.
		err = s.children.killTagged(p.tag)
	case ended:
		err = fmt.Errorf("process %d has ended: %w", c.PID, unix.EPIPE)
	case c.Op == wire.OpSignal:
		err = unix.Kill(-c.PID, c.Signal)
	case c.Op == wire.OpInput:
		err = p.input(c)
	case !p.description.Terminal:
		err = fmt.Errorf("process %d has no terminal: %w", c.PID, unix.ENOTTY)
	default:
		err = resize(p.pipes.stdin, c.Size)
	}
	c.answer(wire.Answer{}, err)
}

func (p *liveProcess) input(c call) error {
	p.writing.Lock()
	defer p.writing.Unlock()
	err := c.receive(stdinWriter{p.pipes.stdin})
	switch {
	case err != nil || !c.CloseInput:
		return err
	case p.description.Terminal:
		const endOfFile = 4 // Ctrl-D.
		_, err = stdinWriter{p.pipes.stdin}.Write([]byte{endOfFile})
		return err
	default:
		_ = p.pipes.stdin.Close() // It may be closed already.
		return nil
	}
}

// stdinWriter reports a stdin that the agent has closed in the same way as one that the process has.
type stdinWriter struct{ file *os.File }

func (w stdinWriter) Write(data []byte) (int, error) {
	n, err := w.file.Write(data)
	if err != nil {
		return n, fmt.Errorf("the process's input is closed: %w", unix.EPIPE)
	}
	return n, nil
}

// attach sends the output from the call's offset on, and then the exit.
func (p *liveProcess) attach(ctx context.Context, c call) {
	ctx, detach := c.untilHangUp(ctx)
	defer detach()
	reader := p.output.newReader(ctx, c.Offset)
	expected := reader.offset
	c.answer(wire.Answer{Processes: []wire.Process{p.describe()}, Offset: expected}, nil)
	for {
		chunk, exit, err := reader.next(ctx)
		if err != nil {
			return
		}
		if exit != nil {
			_ = c.conn.Send(wire.KindExit, exit)
			return
		}
		if chunk.offset != expected {
			c.answer(wire.Answer{Offset: chunk.offset}, nil)
		}
		expected = chunk.end()
		if err := c.conn.Write(chunk.kind, chunk.data); err != nil {
			return
		}
	}
}
