package sandbox

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/google/uuid"

	"example.com/kiln/sandbox/wire"
)

// ErrLost says that the sandbox died, hung or broke the protocol. It is destroyed by then.
var ErrLost = errors.New("the sandbox is lost")

// ErrOutOfMemory is an ErrLost whose cause was the memory limit.
var ErrOutOfMemory = fmt.Errorf("%w: out of memory", ErrLost)

// ErrAgent says that the agent reported a failure of its own while it ran a command.
var ErrAgent = errors.New("agent")

// RefusedError is the agent's reason for a request that failed and did no harm.
type RefusedError struct {
	Reason string
	// Errno is the cause, if a system call failed.
	Errno syscall.Errno
}

func (e *RefusedError) Error() string { return e.Reason }

// Sandbox is an instance whose agent has answered. It serves one call at a
// time, except for Destroy. A call whose context ends destroys it.
type Sandbox struct {
	spec     Spec
	instance Instance
	conn     *wire.Conn
	warm     bool
	warmedUp bool
	home     string
	// live is nil until OpenLive.
	live *Live
	// gone is closed when the sandbox is destroyed.
	gone chan struct{}

	mu        sync.Mutex
	destroyed bool
	// background is what SetBackground was last told. It does not apply while raised, which counts RaisePriority, is above zero.
	background bool
	raised     int
	// last is the final measurement, kept because Destroy removes the counters.
	last    Measurement
	lastErr error
}

// Start makes a sandbox on backend and waits for its agent.
func Start(ctx context.Context, backend Backend, spec Spec) (*Sandbox, error) {
	instance, err := backend.Start(ctx, spec)
	if err != nil {
		return nil, fmt.Errorf("start %s sandbox: %w", backend.Name(), err)
	}
	box, err := Attach(ctx, instance, spec)
	if err != nil {
		return nil, fmt.Errorf("start %s sandbox: %w", backend.Name(), err)
	}
	return box, nil
}

// Attach greets the agent in instance, which it owns from then on, even if it fails.
func Attach(ctx context.Context, instance Instance, spec Spec) (*Sandbox, error) {
	box := newSandbox(instance, spec)
	if err := box.greet(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("greet agent: %w", err), box.Destroy())
	}
	return box, nil
}

func newSandbox(instance Instance, spec Spec) *Sandbox {
	return &Sandbox{spec: spec, instance: instance, conn: wire.NewConn(instance), gone: make(chan struct{})}
}

func (s *Sandbox) greet(ctx context.Context) error {
	hello := wire.Hello{
		MemoryBytes: s.spec.MemoryBytes,
		Pids:        s.spec.Pids,
		StackBytes:  s.spec.StackBytes(),
		DiskBytes:   s.spec.DiskBytes,
		Writable:    s.spec.Writable,
		Disk:        s.spec.Disk,
		Root:        s.spec.Root,
		LongLived:   s.spec.LongLived,
		Seed:        make([]byte, 64),
		Now:         time.Now(),
	}
	if _, stacked := s.instance.(Stacked); !stacked {
		hello.Layers, hello.SharedLayers = len(s.spec.AllLayers()), len(s.spec.Image.Layers)
	}
	if s.spec.Checkpoint == "" {
		hello.BootID = uuid.NewString()
	}
	_, _ = rand.Read(hello.Seed) // It never fails.
	timeout := requestTimeout
	if s.spec.Checkpoint != "" {
		timeout = s.spec.changesTimeout() // The agent answers once its disk is restored.
	}
	done, err := s.requestWithin(ctx, timeout, func() error { return s.conn.Send(wire.KindHello, hello) }, nil)
	s.warm = done.Warm
	return err
}

// Ping says whether the agent still answers, and brings Warm up to date.
func (s *Sandbox) Ping(ctx context.Context) error { return s.probe(ctx, wire.KindPing) }

// warmUp has a paused process touch the memory that its program will need. In a restored sandbox, each first touch is slow.
func (s *Sandbox) warmUp(ctx context.Context) error { return s.probe(ctx, wire.KindWarmUp) }

// probe makes a request that has no message, and whose answer says whether a process is paused.
func (s *Sandbox) probe(ctx context.Context, kind wire.Kind) error {
	done, err := s.request(ctx, func() error { return s.conn.Write(kind, nil) }, nil)
	s.warm = done.Warm
	s.warmedUp = s.warmedUp || done.WarmedUp
	return err
}

// HasProcesses says whether any process but the agent is running.
func (s *Sandbox) HasProcesses(ctx context.Context) (bool, error) {
	done, err := s.request(ctx, func() error { return s.conn.Write(wire.KindCountProcesses, nil) }, nil)
	return done.Processes > 0, err
}

// Spec returns what the sandbox was started with.
func (s *Sandbox) Spec() Spec { return s.spec }

// Warm says whether a paused process is waiting to be resumed or forked.
func (s *Sandbox) Warm() bool { return s.warm }

// WarmedUp says whether the paused process warmed up while the sandbox was a spare.
func (s *Sandbox) WarmedUp() bool { return s.warmedUp }

// Alive says whether the sandbox has not been destroyed.
func (s *Sandbox) Alive() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !s.destroyed
}

// Done is closed once the sandbox is destroyed. After OpenLive, a sandbox that dies between two requests is destroyed at once.
func (s *Sandbox) Done() <-chan struct{} { return s.gone }

// RanOutOfMemory says whether the sandbox's memory limit has killed it, or something in it that the host counted.
func (s *Sandbox) RanOutOfMemory() bool {
	last, _ := s.measure()
	return last.OOMKills > 0 || s.live != nil && s.live.guard.destroyed.Load()
}

// SetUser names the user whom later commands run as, and files are placed and fetched as: a name or a uid of
// the image, or "" for the default user. A *RefusedError says that the sandbox has no such user, or no root.
func (s *Sandbox) SetUser(ctx context.Context, user string) error {
	return s.setUser(ctx, wire.SetUser{User: user})
}

// SetUserWithWorkDir is like SetUser, and also gives wire.WorkDir to the user, with mode. It needs Spec.Root.
func (s *Sandbox) SetUserWithWorkDir(ctx context.Context, user string, mode fs.FileMode) error {
	return s.setUser(ctx, wire.SetUser{User: user, WorkDirMode: mode})
}

// SetUserIDs is like SetUser, for a user who need have no account. It needs Spec.Root.
func (s *Sandbox) SetUserIDs(ctx context.Context, ids wire.IDs) error {
	return s.setUser(ctx, wire.SetUser{IDs: &ids})
}

func (s *Sandbox) setUser(ctx context.Context, request wire.SetUser) error {
	done, err := s.request(ctx, func() error { return s.conn.Send(wire.KindSetUser, request) }, nil)
	s.home = printable(done.Home)
	return err
}

// Home returns the home directory of the user that was last set.
func (s *Sandbox) Home() string { return cmp.Or(s.home, wire.HomeDir) }

// Destroy ends the sandbox. It can be repeated, from any goroutine.
func (s *Sandbox) Destroy() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.destroyed {
		s.destroyed = true
		s.last, s.lastErr = s.instance.Measure()
		close(s.gone)
	}
	return s.instance.Destroy()
}

func (s *Sandbox) measure() (Measurement, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.destroyed {
		return s.last, s.lastErr
	}
	return s.instance.Measure()
}

// abandon destroys the sandbox on a path that has a better error to report.
// The owner's own Destroy repeats whatever failed here, and reports it.
func (s *Sandbox) abandon() { _ = s.Destroy() }

// requestTimeout bounds each request but Run, which has a limit of its own.
const requestTimeout = 5 * time.Minute

var errSilent = fmt.Errorf("%w: its agent stopped answering", ErrLost)

// request sends a request and reads up to its Done, handing other frames to receive.
func (s *Sandbox) request(ctx context.Context, send func() error, receive func(wire.Frame) error) (wire.Done, error) {
	return s.requestWithin(ctx, requestTimeout, send, receive)
}

func (s *Sandbox) requestWithin(ctx context.Context, timeout time.Duration, send func() error, receive func(wire.Frame) error) (wire.Done, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, errSilent)
	defer cancel()
	defer context.AfterFunc(ctx, s.abandon)()

	var done wire.Done
	err := send()
	for err == nil {
		var frame wire.Frame
		if frame, err = s.conn.Read(); err != nil {
			break
		}
		switch {
		case frame.Kind == wire.KindDone:
			if err = frame.Decode(&done); err != nil {
				break
			}
			if done.Error != "" {
				return done, &RefusedError{Reason: printable(done.Error), Errno: done.Errno}
			}
			return done, nil
		case receive == nil:
			err = frame.Unexpected()
		default:
			err = receive(frame)
		}
	}
	return done, s.lose(ctx, err)
}

// lose destroys the sandbox after cause broke off a request, and returns the most telling error.
func (s *Sandbox) lose(ctx context.Context, cause error) error {
	s.abandon()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if s.RanOutOfMemory() {
		return ErrOutOfMemory
	}
	return fmt.Errorf("%w: %w", ErrLost, cause)
}

// printable shortens text from a sandbox and makes it safe in logs and errors.
func printable(text string) string {
	const maxBytes = 500
	return strings.Map(func(r rune) rune {
		if r < ' ' || r == 0x7f {
			return '?'
		}
		return r
	}, strings.ToValidUTF8(text[:min(len(text), maxBytes)], "?"))
}
