package sandbox

import (
	"context"
	"fmt"
	"net"
	"syscall"
	"time"

	"example.com/kiln/sandbox/wire"
)

// Stream names an output of a command.
type Stream string

// The outputs that can be followed live.
const (
	Stdout Stream = "stdout"
	Stderr Stream = "stderr"
)

// Command is one process to run as the job's user.
type Command struct {
	Argv  []string
	Env   []string
	Dir   string
	Start wire.Start
	// Stdin is a file, as with a shell's "<". One that would take much of the job's memory is a pipe.
	Stdin []byte
	// Feed, if set, takes the place of Stdin, as a pipe.
	Feed *Feed

	Wall time.Duration
	CPU  time.Duration
	// Grace, if set, lets a command that passes Wall or CPU wind up: its process group gets SIGINT, and is
	// killed only this much later. The result names the limit however the command then ends.
	Grace time.Duration
	// OutputBytes caps each stream. One byte more kills the command.
	OutputBytes int64
	// KeepOthers keeps the processes that outlive the main one. If the command
	// passes a limit, those that it started are killed, and those of earlier commands live on.
	KeepOthers bool
	// Delegates says that the command hands its work to a persistent interpreter, so that it fails if that is killed for memory.
	Delegates bool
	// Interrupt, once it is closed, kills the command as a limit would. The sandbox lives on, unlike when the context ends.
	Interrupt <-chan struct{}
	// Follow, if set, sees the kept output as it comes. It must not block.
	Follow func(Stream, []byte)
	// Proxy, if set, serves the command's connections to wire.ProxyAddress. A sandbox that has
	// had OpenLive has a proxy for all its commands instead.
	Proxy Proxy
}

// Proxy serves the connections that a sandbox makes to wire.ProxyAddress, and returns when its listener fails.
type Proxy func(net.Listener, wire.DialLoopback)

// Result is what a command did. At most one of StartError, Limit and Crashed is set.
type Result struct {
	// StartError says why the command could not be executed.
	StartError string
	// Limit names the limit that the command was killed for.
	Limit wire.Limit
	// Crashed says that the sandbox died under the command for no known limit.
	Crashed bool
	// Code is the exit code if Signal is zero.
	Code   int
	Signal syscall.Signal

	Stdout, Stderr []byte
	// Reply is what the command wrote to wire.ReplyPath.
	Reply     []byte
	Truncated bool

	Wall, CPU       time.Duration
	PeakMemoryBytes int64
}

// Succeeded says whether the command exited with 0 inside its limits.
func (r Result) Succeeded() bool {
	return r.StartError == "" && r.Limit == "" && !r.Crashed && r.Signal == 0 && r.Code == 0
}

// watchInterval is how often the host reads its counters while a command runs.
const watchInterval = 50 * time.Millisecond

// killGrace is how long the agent has to kill a command before the host destroys both.
func (c Command) killGrace() time.Duration { return min(max(c.Wall/4, 2*time.Second), time.Minute) }

// Run runs command until its main process exits. What the command did, killing
// its sandbox included, is in the result: check Alive before the next call. An
// error means that ctx ended or that kiln failed; the output so far is kept.
func (s *Sandbox) Run(ctx context.Context, command Command) (Result, error) {
	before, err := s.measureCommand()
	if err != nil {
		return Result{}, fmt.Errorf("measure sandbox: %w", err)
	}
	defer context.AfterFunc(ctx, s.abandon)()
	if instance, ok := s.instance.(Pinner); ok {
		unpin := instance.Pin()
		defer unpin()
	}

	run := &execution{box: s, command: command, before: before, stdin: command.Stdin}
	timer := time.AfterFunc(requestTimeout, s.abandon)
	err = run.begin()
	timer.Stop()
	if err != nil {
		defer run.stopFeeding()
		return Result{}, s.lose(ctx, err)
	}
	stopWatching := run.watch()
	exit, lost := run.receive()
	wall := time.Since(run.began)
	if lost != nil {
		s.abandon()
		exit = wire.Exit{Signal: int(syscall.SIGKILL), Wall: wall}
	}
	run.closeTunnel()
	run.stopFeeding()
	stopWatching()
	s.warm = exit.Warm

	after, err := s.measureCommand()
	if err != nil && ctx.Err() == nil {
		return Result{}, fmt.Errorf("measure sandbox: %w", err)
	}
	result := run.conclude(exit, wall, after)
	switch {
	case ctx.Err() != nil:
		return result, context.Cause(ctx)
	case exit.Error != "":
		return result, fmt.Errorf("%w: %s", ErrAgent, printable(exit.Error))
	}
	result.Crashed = lost != nil && result.Limit == ""
	if command.KeepOthers && result.Limit != "" && s.Alive() {
		s.killDescendants(ctx)
	}
	return result, nil
}

// killDescendants kills all that the last command started, or failing that the whole sandbox.
func (s *Sandbox) killDescendants(ctx context.Context) {
	_, err := s.request(ctx, func() error { return s.conn.Write(wire.KindKillDescendants, nil) }, nil)
	if err != nil {
		s.abandon()
	}
}

// Prestart starts an interpreter that pauses itself, for StartResume or
// StartFork. Warm says afterwards whether it did pause.
func (s *Sandbox) Prestart(ctx context.Context, warm Warm) error {
	if err := s.Put(ctx, wire.SupportDir, warm.Support); err != nil {
		return err
	}
	const timeout = time.Minute
	_, err := s.Run(ctx, Command{
		Argv: warm.Argv, Env: warm.Env, Dir: warm.Dir, Start: wire.StartAndPause,
		Wall: timeout, CPU: timeout, OutputBytes: wire.ChunkBytes,
	})
	return err
}

// Preload runs a command whose processes stay. The default user is set again afterwards.
func (s *Sandbox) Preload(ctx context.Context, preload Preload) error {
	if err := s.SetUser(ctx, preload.User); err != nil {
		return err
	}
	const timeout = 2 * time.Minute
	result, err := s.Run(ctx, Command{
		Argv: preload.Argv, Env: preload.Env, Dir: "/", KeepOthers: true, Wall: timeout, CPU: timeout, OutputBytes: wire.ChunkBytes,
	})
	if err != nil {
		return err
	}
	if !result.Succeeded() {
		return fmt.Errorf("preload: %s failed: %s", preload.Argv[0], printable(result.StartError+string(result.Limit)+string(result.Stderr)))
	}
	return s.SetUser(ctx, "")
}
