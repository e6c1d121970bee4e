package live

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"example.com/kiln/jobs"
	"example.com/kiln/jobs/queue/livecall"
	"example.com/kiln/sandbox/wire"
	"example.com/kiln/worker/runner"
)

// user applies the sandbox's rule for users, and returns the name that package sandbox takes.
func (c call) user(requested string) (string, error) {
	user, err := c.box.Job.StepUser(requested)
	if err != nil || user == jobs.UserJob {
		return "", err
	}
	return user, nil
}

// audit records what the caller is about to do as user.
func (c call) audit(ctx context.Context, kind jobs.AuditKind, user string, detail map[string]any) error {
	detail["user"], detail["caller"] = cmp.Or(user, jobs.UserJob), c.Actor
	err := c.box.Audit(ctx, jobs.AuditEvent{Time: time.Now(), Kind: kind, Detail: detail})
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func (c call) start(ctx context.Context) (answer livecall.Answer, err error) {
	spec := c.Spec
	user, err := c.user(spec.User)
	if err != nil {
		return answer, err
	}
	spawn := wire.Spawn{Argv: spec.Command, Dir: c.box.Dir, Stdin: spec.Stdin, Wall: spec.WallSeconds.Duration()}
	if spec.Workdir != "" {
		spawn.Dir = c.resolve(spec.Workdir)
	}
	env := map[string]string{}
	if spec.Terminal != nil {
		spawn.Terminal, env["TERM"] = new(terminalSize(*spec.Terminal)), "xterm-256color"
	}
	maps.Copy(env, c.box.Env)
	maps.Copy(env, spec.Env)
	for _, name := range slices.Sorted(maps.Keys(env)) {
		spawn.Env = append(spawn.Env, name+"="+env[name])
	}

	var argv []string
	for _, argument := range spec.Command {
		argv = append(argv, c.text(argument, math.MaxInt))
	}
	detail := map[string]any{"purpose": "process", "argv": runner.Abridged(argv), "dir": c.text(spawn.Dir, maxTextBytes), "terminal": spec.Terminal != nil}
	if spec.WallSeconds > 0 {
		detail["wall_seconds"] = spec.WallSeconds
	}
	if err := c.audit(ctx, jobs.AuditCommand, user, detail); err != nil {
		return answer, err
	}
	process, err := c.box.Live.Spawn(ctx, user, spawn)
	return livecall.Answer{Process: c.describeProcess(process)}, err
}

func terminalSize(size jobs.TerminalSize) wire.TerminalSize {
	return wire.TerminalSize{Rows: uint16(size.Rows), Columns: uint16(size.Columns)}
}

func (c call) processes(ctx context.Context) (answer livecall.Answer, err error) {
	processes, err := c.box.Live.Processes(ctx)
	for _, process := range processes {
		answer.Processes = append(answer.Processes, c.describeProcess(process))
	}
	return answer, err
}

func (c call) input(ctx context.Context) (livecall.Answer, error) {
	return livecall.Answer{}, c.box.Live.Input(ctx, c.PID, bytes.NewReader(c.Data), c.CloseInput)
}

func (c call) signal(ctx context.Context) (livecall.Answer, error) {
	signal := unix.SignalNum(c.Signal)
	if signal == 0 {
		return livecall.Answer{}, &jobs.FieldError{Field: "signal", Problem: "must be the name of a signal, such as SIGINT, SIGTERM or SIGKILL"}
	}
	return livecall.Answer{}, c.box.Live.Signal(ctx, c.PID, signal)
}

func (c call) resize(ctx context.Context) (livecall.Answer, error) {
	return livecall.Answer{}, c.box.Live.Resize(ctx, c.PID, terminalSize(c.Size))
}

func (c call) describeProcess(p wire.Process) jobs.Process {
	process := jobs.Process{
		PID: p.PID, Command: c.describeCommand(p.Argv), Workdir: c.text(p.Dir, maxTextBytes), User: boundedText([]byte(p.User), maxNameBytes),
		Terminal: p.Terminal, StartedAt: encodable(p.Started), OutputBytes: max(p.OutputBytes, 0), State: jobs.StateRunning,
	}
	exit := p.Exit
	if exit == nil {
		return process
	}
	process.State, process.WallMS = jobs.StateDone, max(exit.Wall.Milliseconds(), 0)
	if exit.Signal == 0 {
		process.ExitCode = new(exit.Code)
	} else {
		process.Signal = cmp.Or(unix.SignalName(syscall.Signal(exit.Signal)), "SIG"+strconv.Itoa(exit.Signal))
	}
	switch {
	case exit.Limit == wire.LimitWall:
		process.Status = jobs.StatusTimeout
	case exit.Limit == wire.LimitMemory:
		process.Status = jobs.StatusMemoryLimit
	case exit.Signal != 0 || exit.Code != 0:
		process.Status = jobs.StatusRuntimeError
	default:
		process.Status = jobs.StatusOK
	}
	return process
}

// describeCommand cuts a command a byte shorter than the agent does. So if the agent has cut through a secret, the rest is masked.
func (c call) describeCommand(argv []string) (command []string) {
	bytesLeft := maxTextBytes - 1
	for _, argument := range argv {
		if bytesLeft <= 0 {
			break
		}
		command = append(command, c.text(argument, bytesLeft))
		bytesLeft -= len(argument) + 1
	}
	return command
}

func boundedText(text []byte, limit int) string { return jobs.AsText(text[:min(len(text), limit)]) }

// encodable returns the time in UTC, or the zero time if JSON has no way to write it.
func encodable(at time.Time) time.Time {
	if year := at.UTC().Year(); year < 0 || year > 9999 {
		return time.Time{}
	}
	return at.UTC()
}
