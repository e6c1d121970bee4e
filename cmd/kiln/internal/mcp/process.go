package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"example.com/kiln/internal/shell"
	"example.com/kiln/jobs"
)

const maxWaitSeconds = 600

type processInput struct {
	inSandbox
	Command     string  `json:"command,omitempty" jsonschema:"a bash command to start"`
	Terminal    bool    `json:"terminal,omitempty" jsonschema:"start it on a terminal"`
	PID         int     `json:"pid,omitempty"`
	Input       string  `json:"input,omitempty" jsonschema:"text for its stdin, with any newline"`
	Signal      string  `json:"signal,omitempty" jsonschema:"such as SIGINT; SIGKILL stops it and all that it started"`
	WaitSeconds float64 `json:"wait_seconds,omitempty" jsonschema:"how long to wait for it to end; 1 if left out"`
}

func (s *server) process(ctx context.Context, input processInput) (string, error) {
	opened := s.find(input.Sandbox)
	switch {
	case opened == nil:
		return "", errNotOpen
	case input.Command != "" && input.PID != 0:
		return "", errors.New("give command to start a process, or the pid of one, but not both")
	case input.WaitSeconds < 0 || input.WaitSeconds > maxWaitSeconds:
		return "", fmt.Errorf("wait_seconds must be from 0 to %d", maxWaitSeconds)
	case input.Command != "":
		pid, err := s.startProcess(ctx, input)
		if err != nil {
			return "", err
		}
		input.PID = pid
		opened.cursors.Delete(pid) // An earlier process may have had this pid.
	case input.PID == 0 && input.Input+input.Signal != "":
		return "", errors.New("input and signal need a pid")
	case input.PID == 0:
		return s.listProcesses(ctx, input.Sandbox)
	}
	if err := s.controlProcess(ctx, input); err != nil {
		return "", fmt.Errorf("pid %d: %w", input.PID, err)
	}
	waiting, cancel := context.WithTimeout(ctx, jobs.Amount(cmp.Or(input.WaitSeconds, 1)).Duration())
	defer cancel()
	_, _ = s.Client.WaitForProcess(waiting, input.Sandbox, input.PID) // Reading meets any failure again.
	return s.readProcess(ctx, opened, input.Sandbox, input.PID)
}

func (s *server) startProcess(ctx context.Context, input processInput) (pid int, err error) {
	spec := jobs.ProcessSpec{Command: shell.Command(input.Command), Stdin: true}
	if input.Terminal {
		// A dumb terminal keeps most programs from writing escape codes, which a model would have to read.
		spec.Terminal, spec.Env = &jobs.TerminalSize{Rows: 50, Columns: 200}, map[string]string{"TERM": "dumb"}
	}
	process, err := s.Client.StartProcess(ctx, input.Sandbox, spec)
	return process.PID, err
}

func (s *server) controlProcess(ctx context.Context, input processInput) error {
	if err := s.Client.WriteStdin(ctx, input.Sandbox, input.PID, []byte(input.Input)); err != nil {
		return err
	}
	if input.Signal == "" {
		return nil
	}
	return s.Client.SignalProcess(ctx, input.Sandbox, input.PID, input.Signal)
}

// readProcess returns a process's state, and what it has written to both streams since it was last read.
func (s *server) readProcess(ctx context.Context, opened *openSandbox, sandbox string, pid int) (string, error) {
	stored, _ := opened.cursors.Load(pid)
	cursor, _ := stored.(string)
	var output strings.Builder
	process := jobs.Process{PID: pid, State: jobs.StateRunning}
	for event, err := range s.Client.ProcessEventsSoFar(ctx, sandbox, pid, cursor) {
		if err != nil {
			return "", err
		}
		cursor = event.Cursor
		output.WriteString(event.Text)
		if event.Type == jobs.EventDropped {
			fmt.Fprintf(&output, "[… %d bytes are no longer kept …]\n", event.DroppedBytes)
		}
		if event.Process != nil {
			process = *event.Process
		}
	}
	opened.cursors.Store(pid, cursor)
	return describeProcess(process) + "\n" + s.outputs.excerpt(output.String(), maxStreamBytes), nil
}

func (s *server) listProcesses(ctx context.Context, sandbox string) (string, error) {
	processes, err := s.Client.Processes(ctx, sandbox)
	var lines []string
	for _, process := range processes {
		command := process.Command
		if last := len(command) - 1; last > 0 && slices.Equal(command, shell.Command(command[last])) {
			command = command[last:]
		}
		lines = append(lines, fmt.Sprintf("%s: %.100q", describeProcess(process), strings.Join(command, " ")))
	}
	return cmp.Or(s.outputs.firstPage(strings.Join(lines, "\n")), "No processes."), err
}

func describeProcess(process jobs.Process) string {
	switch {
	case process.State != jobs.StateDone:
		return fmt.Sprintf("pid %d is running", process.PID)
	case process.ExitCode != nil:
		return fmt.Sprintf("pid %d exited with code %d", process.PID, *process.ExitCode)
	}
	return fmt.Sprintf("pid %d was ended by %s (%s)", process.PID, process.Signal, process.Status)
}
