package remote

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"

	"example.com/kiln/client"
	"example.com/kiln/cmd/kiln/internal/exit"
	"example.com/kiln/cmd/kiln/internal/term"
	"example.com/kiln/jobs"
)

// Shell is a command to join this process's terminal to, as `kiln shell` takes it.
type Shell struct {
	// Sandbox is the id of a held sandbox. Without it, Job and Allow describe a new one.
	Sandbox string
	Job     jobs.Job
	Allow   []string
	// PID names a live process. Without it, Process describes a new one.
	PID     int
	Process jobs.ProcessSpec
}

// RunShell joins this process's streams to a live process until that ends. Its error has the process's exit code.
func (t *Target) RunShell(ctx context.Context, shell Shell) error {
	if shell.Sandbox != "" {
		return t.server.With(ctx, t.term, func(ctx context.Context, kiln *client.Client) error {
			return (&session{term: t.term, kiln: kiln, sandbox: shell.Sandbox}).run(ctx, shell)
		})
	}
	job := shell.Job
	job.Name, job.User = "kiln shell", shell.Process.User
	if len(shell.Allow) > 0 {
		job.Network = &jobs.Network{Allow: shell.Allow}
	}
	return t.With(ctx, func(ctx context.Context, kiln *client.Client) error {
		opened, err := kiln.OpenSandbox(ctx, job)
		if err != nil {
			return err
		}
		defer func() {
			closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
			defer cancel()
			if _, err := kiln.CloseSandbox(closing, opened.ID); err != nil {
				t.term.Warnf("sandbox %s stays open until it has been idle for long enough: %v", opened.ID, err)
			}
		}()
		t.term.NoteWaiting(opened.Waiting)
		return (&session{term: t.term, kiln: kiln, sandbox: opened.ID, temporary: true}).run(ctx, shell)
	})
}

// session joins this process's streams to one live process.
type session struct {
	term    *term.Terminal
	kiln    *client.Client
	sandbox string
	// temporary says that the sandbox is closed afterwards.
	temporary bool
	pid       int
	// raw says that both sides have a terminal.
	raw bool
}

var errDetached = errors.New("detached")

func (s *session) run(ctx context.Context, shell Shell) error {
	process, err := s.findOrStart(ctx, shell)
	if err != nil {
		return err
	}
	s.pid, s.raw = process.PID, process.Terminal && s.term.IsInteractive()
	process, err = s.join(ctx)
	if err != nil && !s.temporary && !client.IsGone(err) {
		s.term.Notef("\nkiln: the command goes on; attach to it with `kiln shell %s --pid %d`", term.Printable(s.sandbox), s.pid)
	}
	if errors.Is(err, errDetached) {
		return nil
	}
	if err != nil {
		return err
	}
	var result jobs.Result
	result.Status, result.ExitCode, result.Signal = process.Status, process.ExitCode, process.Signal
	result.Message = "the command was ended by " + process.Signal
	return exit.LikeProgram(&result)
}

func (s *session) findOrStart(ctx context.Context, shell Shell) (jobs.Process, error) {
	if shell.PID != 0 {
		return s.kiln.Process(ctx, s.sandbox, shell.PID)
	}
	spec := shell.Process
	spec.Stdin = true
	if len(spec.Command) == 0 {
		spec.Command = []string{"bash"}
	}
	if s.term.IsInteractive() {
		spec.Terminal = new(s.term.Size())
		spec.Env["TERM"] = cmp.Or(spec.Env["TERM"], portableTerm(os.Getenv("TERM")))
	}
	return s.kiln.StartProcess(ctx, s.sandbox, spec)
}

// portableTerm returns a kind of terminal that any image knows, which the user's own may not be.
func portableTerm(own string) string {
	if own == "dumb" {
		return own
	}
	return "xterm-256color"
}

// join passes input, output and the terminal's size until the process is done, and returns it.
func (s *session) join(ctx context.Context) (process jobs.Process, err error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	if s.raw {
		restore, err := s.term.MakeRaw()
		if err != nil {
			return process, err
		}
		defer restore()
		go s.passSize(ctx)
	}
	// Reading is apart from sending, so that the keys which detach work while the server is away.
	typed := make(chan []byte, 64)
	go s.readInput(ctx, typed, func() { stop(errDetached) })
	go func() {
		if err := s.passInput(ctx, typed); err != nil {
			stop(err)
		}
	}()

	for event, err := range s.kiln.ProcessEvents(ctx, s.sandbox, s.pid, "") {
		if err != nil {
			return process, err
		}
		if event.Process != nil {
			process = *event.Process
		}
		if err := s.show(event); err != nil {
			return process, err
		}
	}
	return process, nil
}

func (s *session) show(event jobs.ProcessEvent) error {
	switch {
	case event.Type == jobs.EventDropped:
		s.term.Notef("kiln: %d bytes of output are no longer kept\r", event.DroppedBytes)
	case event.Type == jobs.EventStdout && s.raw:
		return s.term.PassThrough(event.Bytes())
	case event.Type == jobs.EventStdout, event.Type == jobs.EventStderr:
		return s.term.ShowEvent(jobs.OutputEvent(event.Type, event.Bytes()))
	}
	return nil
}

func (s *session) passSize(ctx context.Context) {
	resized := make(chan os.Signal, 1)
	signal.Notify(resized, syscall.SIGWINCH)
	defer signal.Stop(resized)
	for {
		_ = s.kiln.ResizeTerminal(ctx, s.sandbox, s.pid, s.term.Size()) // If the process is gone, its events say so.
		select {
		case <-resized:
		case <-ctx.Done():
			return
		}
	}
}

// readInput closes typed at the end of stdin. A read of stdin cannot be unblocked, so it may outlast ctx.
func (s *session) readInput(ctx context.Context, typed chan<- []byte, detach func()) {
	var keys escapeKeys
	buffer := make([]byte, 64<<10)
	for {
		n, err := s.term.Stdin.Read(buffer)
		data, detached := append([]byte(nil), buffer[:n]...), false
		if s.raw {
			data, detached = keys.filter(data)
		}
		if detached {
			detach()
			return
		}
		select {
		case typed <- data:
		case <-ctx.Done():
			return
		}
		if err != nil {
			close(typed)
			return
		}
	}
}

func (s *session) passInput(ctx context.Context, typed <-chan []byte) (err error) {
	for open := true; open && err == nil; {
		var data []byte
		select {
		case data, open = <-typed:
		case <-ctx.Done():
			return nil
		}
		for len(typed) > 0 && len(data) < jobs.MaxInputBytes {
			data = append(data, <-typed...)
		}
		err = s.kiln.WriteStdin(ctx, s.sandbox, s.pid, data)
	}
	if err == nil && !s.raw {
		err = s.kiln.CloseStdin(ctx, s.sandbox, s.pid)
	}
	if problem, ok := errors.AsType[*jobs.Problem](err); ok && problem.Errno != "" {
		return nil // The process takes no more input, and may still have output.
	}
	return err
}

// escapeKeys finds the keys that detach, which are those of ssh: at the start of a line, ~ and a full stop. There, ~~ sends one ~.
type escapeKeys struct{ midLine, tilde bool }

func (k *escapeKeys) filter(typed []byte) (passed []byte, detach bool) {
	for _, key := range typed {
		switch {
		case k.tilde && key == '.':
			return passed, true
		case k.tilde && key != '~':
			passed = append(passed, '~', key)
		case !k.tilde && !k.midLine && key == '~':
			k.tilde = true
			continue
		default:
			passed = append(passed, key)
		}
		k.tilde, k.midLine = false, key != '\r' && key != '\n'
	}
	return passed, false
}
