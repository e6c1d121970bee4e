package jobs

import "time"

// MaxInputBytes is the most that one request writes to a process's stdin.
const MaxInputBytes = 256 << 10

// maxProcessSeconds is longer than any sandbox lives, and short enough for a time.Duration.
const maxProcessSeconds = 1e9

// ProcessSpec describes a live process: a command that runs in a held sandbox beside its steps.
type ProcessSpec struct {
	Command []string          `json:"command" minItems:"1" doc:"The program and its arguments."`
	Env     map[string]string `json:"env,omitzero" doc:"Variables on top of the sandbox's env and secrets."`
	Workdir string            `json:"workdir,omitzero" doc:"By default the sandbox's. It may be relative to that, or begin with ~/."`
	User    string            `json:"user,omitzero" doc:"By default the sandbox's. Only a sandbox that was opened with root allows another."`
	// Terminal, if set, runs the process on a terminal. Its input is then open, and all its output counts as stdout.
	Terminal    *TerminalSize `json:"terminal,omitzero" doc:"Run it on a terminal of this size."`
	Stdin       bool          `json:"stdin,omitzero" doc:"Keep its input open. Without this or a terminal, its input is empty."`
	WallSeconds Amount        `json:"wall_seconds,omitzero" doc:"Kill it and all that it started after this long. By default it may last as long as the sandbox."`
}

// Check returns a *FieldError if the spec is invalid in any sandbox.
func (s *ProcessSpec) Check() error {
	if err := checkCommand("command", s.Command); err != nil {
		return err
	}
	if err := checkEnv("env", s.Env); err != nil {
		return err
	}
	if s.Workdir != "" {
		if err := CheckFilePath("workdir", s.Workdir); err != nil {
			return err
		}
	}
	if s.WallSeconds < 0 || s.WallSeconds > maxProcessSeconds {
		return fieldError("wall_seconds", "must be above 0, and at most %s", plain(maxProcessSeconds))
	}
	if s.Terminal != nil {
		return Within("terminal", s.Terminal.Check())
	}
	return nil
}

// TerminalSize is the size of a terminal, in characters.
type TerminalSize struct {
	Rows    int `json:"rows" minimum:"1" maximum:"65535"`
	Columns int `json:"columns" minimum:"1" maximum:"65535"`
}

// Check returns a *FieldError if no terminal can have the size.
func (s TerminalSize) Check() error {
	const most = 1<<16 - 1
	switch {
	case s.Rows < 1 || s.Rows > most:
		return fieldError("rows", "must be between 1 and %d", most)
	case s.Columns < 1 || s.Columns > most:
		return fieldError("columns", "must be between 1 and %d", most)
	}
	return nil
}

// Process is the state of a live process. It is the sandbox's own account, which root in the sandbox can falsify.
type Process struct {
	PID         int       `json:"pid" doc:"Its id inside the sandbox."`
	Command     []string  `json:"command" doc:"The first 4 KiB of its command."`
	Workdir     string    `json:"workdir"`
	User        string    `json:"user"`
	Terminal    bool      `json:"terminal"`
	StartedAt   time.Time `json:"started_at"`
	OutputBytes int64     `json:"output_bytes" doc:"How much it has written to both streams. As a cursor, this number skips the output so far."`
	State       State     `json:"state" doc:"running or done."`
	// The fields below are set once the process is done. It has either an ExitCode or a Signal.
	Status   Status `json:"status,omitzero" doc:"ok, runtime_error, timeout or memory_limit."`
	ExitCode *int   `json:"exit_code,omitzero"`
	Signal   string `json:"signal,omitzero"`
	WallMS   int64  `json:"wall_ms,omitzero"`
}

// EventDropped says that output of a live process is missing, because it was no longer kept when it was asked for.
const EventDropped EventType = "dropped"

// ProcessEvent is one item of a live process's event stream.
type ProcessEvent struct {
	Type EventType `json:"type" doc:"state, stdout, stderr, dropped or done. Later versions may add to these."`
	// Cursor resumes the stream after this event.
	Cursor       string `json:"cursor"`
	Text         string `json:"text,omitzero" doc:"The next chunk of stdout or stderr."`
	Base64       []byte `json:"base64,omitzero" doc:"The exact bytes, when they are not UTF-8."`
	DroppedBytes int64  `json:"dropped_bytes,omitzero" doc:"For dropped: how much output is missing."`
	// Process is set for EventState and EventDone.
	Process *Process `json:"process,omitzero" doc:"For state and done."`
}

// Bytes returns exactly what the process wrote.
func (e *ProcessEvent) Bytes() []byte { return exactBytes(e.Text, e.Base64) }
