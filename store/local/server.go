package local

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync/atomic"
	"syscall"
	"time"

	"example.com/kiln/internal/sleep"
)

const (
	// startTimeout allows for replaying a long log after a crash.
	startTimeout = 5 * time.Minute
	stopTimeout  = time.Minute
	restartDelay = 200 * time.Millisecond
	pollInterval = 10 * time.Millisecond
	maxLogBytes  = 16 << 20
)

// server keeps one program running. Its methods are for one goroutine at a time.
type server struct {
	name string
	// dir is the server's own directory. Its log and its lock lie beside it.
	dir string
	// sockets is the path by which clients reach dir.
	sockets string
	// command is called for each start, when no process of an earlier one is left.
	command func(ctx context.Context) (*exec.Cmd, error)
	ping    func(ctx context.Context) error
	// clean asks the program to shut down. abrupt ends it and its children at once.
	clean, abrupt syscall.Signal

	pid     atomic.Int64
	signals chan syscall.Signal
	stopped chan struct{}
}

// process is one run of a server's program.
type process struct {
	*os.Process
	exited chan struct{}
}

func (s *server) makeDir(dir string) (err error) {
	if s.dir, err = filepath.Abs(dir); err != nil {
		return err
	}
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	s.sockets, err = socketDir(s.dir)
	return err
}

// Start starts a server that was stopped, and returns once it answers.
func (s *server) Start(ctx context.Context) error {
	running, err := s.launch(ctx)
	if err != nil {
		return fmt.Errorf("start %s: %w", s.name, err)
	}
	s.signals, s.stopped = make(chan syscall.Signal), make(chan struct{})
	go s.supervise(context.WithoutCancel(ctx), running)
	return nil
}

// PID returns the id of the server's main process.
func (s *server) PID() int { return int(s.pid.Load()) }

// Stop shuts the server down cleanly. It can be repeated.
func (s *server) Stop() { s.end(s.clean) }

// Crash ends the server with no time to save anything, and leaves it stopped.
func (s *server) Crash() { s.end(s.abrupt) }

// Close stops the server for good.
func (s *server) Close() error {
	s.Stop()
	if s.sockets == s.dir {
		return nil
	}
	return os.RemoveAll(s.sockets)
}

func (s *server) end(signal syscall.Signal) {
	if s.stopped == nil {
		return
	}
	select {
	case s.signals <- signal:
		<-s.stopped
	case <-s.stopped:
	}
}

func (s *server) supervise(ctx context.Context, running *process) {
	defer close(s.stopped)
	for {
		select {
		case signal := <-s.signals:
			running.end(signal)
			return
		case <-running.exited:
		}
		select {
		case <-s.signals:
			return
		case <-time.After(restartDelay):
		}
		// The cause of a failure is in the server's log, and the next round tries again.
		if next, err := s.launch(ctx); err == nil {
			running = next
		}
	}
}

func (p *process) end(signal syscall.Signal) {
	_ = p.Signal(signal) // It fails only if the process is gone.
	select {
	case <-p.exited:
	case <-time.After(stopTimeout):
		_ = p.Kill()
		<-p.exited
	}
}

func (s *server) launch(ctx context.Context) (*process, error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()

	// Every process of the server inherits this lock, so having it proves that those of an earlier run are gone.
	lock, err := awaitLock(ctx, s.dir+".lock")
	if err != nil {
		return nil, fmt.Errorf("wait for the last one to end: %w", err)
	}
	defer lock.Close()

	log, err := s.openLog()
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd, err := s.command(ctx)
	if err != nil {
		return nil, err
	}
	cmd.Stdout, cmd.Stderr = log, log
	cmd.ExtraFiles = append(cmd.ExtraFiles, lock)
	running, err := spawn(cmd, s.abrupt)
	if err != nil {
		return nil, err
	}
	s.pid.Store(int64(running.Pid))

	for s.ping(ctx) != nil {
		select {
		case <-running.exited:
			return nil, fmt.Errorf("it ended at once; %s says: %s", log.Name(), lastLines(log.Name()))
		default:
		}
		if !sleep.For(ctx, pollInterval) {
			running.end(s.abrupt)
			return nil, ctx.Err()
		}
	}
	return running, nil
}

// awaitLock tries to take a lock until it is free or ctx ends.
func awaitLock(ctx context.Context, path string) (*os.File, error) {
	for {
		lock, err := tryLock(path)
		if !errors.Is(err, syscall.EWOULDBLOCK) || ctx.Err() != nil {
			return lock, err
		}
		sleep.For(ctx, pollInterval)
	}
}

func (s *server) openLog() (*os.File, error) {
	flags := os.O_CREATE | os.O_WRONLY | os.O_APPEND | syscall.O_NOFOLLOW
	if info, err := os.Stat(s.dir + ".log"); err == nil && info.Size() > maxLogBytes {
		flags |= os.O_TRUNC
	}
	return os.OpenFile(s.dir+".log", flags, 0o600)
}

// spawn starts cmd out of reach of the terminal's Ctrl-C. The kernel sends it the signal orphaned when this process dies.
func spawn(cmd *exec.Cmd, orphaned syscall.Signal) (*process, error) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setpgid, cmd.SysProcAttr.Pdeathsig = true, orphaned
	started, exited := make(chan error), make(chan struct{})
	go func() {
		defer close(exited)
		// The kernel sends the signal when the parent thread ends, so this goroutine keeps its thread until the child has exited.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // Callers read cmd.ProcessState.
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return &process{Process: cmd.Process, exited: exited}, nil
}

func lastLines(path string) []byte {
	log, _ := os.ReadFile(path) // An unreadable log has nothing to add.
	lines := bytes.Split(bytes.TrimSpace(log), []byte("\n"))
	return bytes.Join(lines[max(0, len(lines)-4):], []byte("; "))
}
