// Package agent is the first process of every sandbox. It places files, starts
// the job's commands as another user, passes their output on, and kills them.
//
// It ships in every snapshot, so it stays small: no logging, and no work at
// start-up that a job would not need.
package agent

import (
	"errors"
	"io"
	"os"
	"os/signal"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"example.com/kiln/sandbox/wire"
)

// Options adapts the agent to the place that it runs in.
type Options struct {
	// PidsInCgroup says that a cgroup counts the agent's threads and the job's
	// together. The agent then sets no limit itself, and takes its Threads before it starts a process.
	PidsInCgroup bool
	// Mounted says that the backend has made every mount that a Hello asks for.
	Mounted bool
	// Paused says that the agent starts with a child that is about to pause: see adoptPaused.
	Paused bool
	// Greet, if set, is called first on every Hello.
	Greet func(wire.Hello) error
	// Meter, if set, holds the job's memory and pids in place of the host.
	Meter Meter
}

// Meter is a cgroup for the job's processes, inside a guest.
type Meter interface {
	// CgroupFD is an open cgroup v2 directory.
	CgroupFD() int
	Read() (Reading, error)
}

// Reading holds a meter's counters, which only grow.
type Reading struct {
	CPU             time.Duration
	PeakMemoryBytes int64
	OOMKills        int64
}

type agent struct {
	options Options
	conn    *wire.Conn
	// frames is closed, with readErr set, when the stream ends.
	frames  chan wire.Frame
	readErr error
	// childEnded is signalled when there may be a process to reap.
	childEnded chan os.Signal

	reply  *os.File // Nil until the first Hello.
	paused *process
	marked map[string]fingerprint
	// root is set by the first Hello. user is whom the host's requests act as.
	root bool
	user user
	// changes is set by the first Hello too.
	changes changeScope

	// bootID is nil unless the sandbox has a boot_id of kiln's.
	bootID *os.File

	// threadsReserved is guarded by children.mu.
	threadsReserved bool

	children children
	watchers watchers
	// live is nil until OpenLive.
	live atomic.Pointer[liveServer]
}

// Serve answers the host on stream until it ends. The caller then exits, which
// ends the sandbox.
func Serve(stream io.ReadWriter, options Options) error {
	if os.Getpid() != 1 {
		// It kills every process that it can see.
		return errors.New("the agent runs only as the first process of a sandbox")
	}
	a := &agent{options: options, conn: wire.NewConn(stream), user: jobUser, frames: make(chan wire.Frame, 2), childEnded: make(chan os.Signal, 1)}
	signal.Notify(a.childEnded, unix.SIGCHLD)
	go a.read()
	for {
		select {
		case <-a.childEnded:
			a.reap(nil)
		case frame, open := <-a.frames:
			if !open {
				return ignoreEOF(a.readErr)
			}
			if err := a.answer(frame); err != nil {
				return ignoreEOF(err)
			}
		}
	}
}

func ignoreEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func (a *agent) read() {
	defer close(a.frames)
	for {
		frame, err := a.conn.Read()
		if err != nil {
			a.readErr = err
			return
		}
		if frame.Kind != wire.KindLive {
			a.frames <- frame
		} else if live := a.live.Load(); live != nil {
			live.tunnel.Deliver(frame.Payload)
		}
	}
}

// answer serves one request. It fails only if the conversation cannot go on.
func (a *agent) answer(frame wire.Frame) error {
	var done wire.Done
	var failure error
	switch frame.Kind {
	case wire.KindStdin, wire.KindEnd, wire.KindKill, wire.KindExpire, wire.KindTunnel:
		return nil // Meant for a command that has ended.
	case wire.KindRun:
		return a.answerRun(frame)
	case wire.KindHello:
		failure = a.greet(frame)
		done.Warm = a.paused != nil
	case wire.KindPing:
		done.Warm = a.paused != nil
	case wire.KindWarmUp:
		done.Warm = a.paused != nil
		if done.Warm {
			failure = a.paused.control.warmUp()
			done.WarmedUp = failure == nil && a.paused.control.canWarmUp
		}
	case wire.KindPut:
		failure = a.put(frame)
	case wire.KindGet:
		done.Truncated, failure = a.get(frame)
	case wire.KindReadFile:
		failure = a.readFile(frame)
	case wire.KindWriteFile:
		failure = a.writeFile(frame)
	case wire.KindKillDescendants:
		failure = a.children.killStep()
		a.reap(nil)
	case wire.KindSetUser:
		failure = a.setUser(frame)
		done.Home = a.user.writableHome()
	case wire.KindCountProcesses:
		a.reap(nil)
		var pids []int
		pids, failure = otherProcesses()
		done.Processes = len(pids)
	case wire.KindSaveChanges:
		failure = a.saveChanges(frame)
	case wire.KindApplyChanges:
		failure = a.applyChanges()
	case wire.KindOpenLive:
		failure = a.openLive(frame)
	case wire.KindSuspend:
		if live := a.live.Load(); live != nil {
			live.tunnel.Suspend()
		}
	case wire.KindResume:
		if live := a.live.Load(); live != nil {
			live.tunnel.Resume()
		}
	case wire.KindMark:
		failure = a.user.do(a.mark)
	case wire.KindReset:
		failure = a.user.do(func() (err error) {
			done.Wiped, err = a.reset()
			return err
		})
	default:
		return frame.Unexpected()
	}
	if errors.Is(failure, wire.ErrProtocol) {
		return failure
	} else if failure != nil {
		done.Error = failure.Error()
		done.Errno, _ = errors.AsType[unix.Errno](failure)
	}
	return a.conn.Send(wire.KindDone, done)
}

func (a *agent) greet(frame wire.Frame) error {
	var hello wire.Hello
	if err := frame.Decode(&hello); err != nil {
		return err
	}
	if a.options.Greet != nil {
		if err := a.options.Greet(hello); err != nil {
			return err
		}
	}
	if a.reply != nil {
		// This sandbox was restored from a snapshot, which holds the rest. The host of its live tunnel is gone.
		a.closeLive()
		return a.setBootID(hello.BootID)
	}
	began := time.Now().Add(-clockLag)
	unix.Umask(0o022)
	var err error
	if !a.options.Mounted {
		err = mountAll(hello)
	}
	if err == nil {
		a.bootID, err = coverBootID(hello)
	}
	if err == nil {
		err = harden(hello, a.options)
	}
	if err != nil {
		return err
	}
	a.root, a.changes = hello.Root, changeScopeOf(hello, began)
	a.reply, err = openReply()
	if err == nil && a.options.Paused {
		a.paused, err = adoptPaused()
	}
	return errors.Join(err, a.setBootID(hello.BootID))
}

// openReply makes the FIFO that jobs answer on. Holding both of its ends means
// that a writer never blocks in open and a reader never sees its end.
func openReply() (*os.File, error) {
	if err := unix.Mkfifo(wire.ReplyPath, 0o600); err != nil {
		return nil, os.NewSyscallError("mkfifo", err)
	}
	if err := os.Chmod(wire.ReplyPath, 0o622); err != nil {
		return nil, err
	}
	return os.OpenFile(wire.ReplyPath, os.O_RDWR|unix.O_NONBLOCK, 0)
}
