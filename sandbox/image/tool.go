package image

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"unicode"
)

// runTool runs a program that dies with this process. If it fails, the error has the end of its output.
func runTool(ctx context.Context, command *exec.Cmd) error {
	var output tail
	command.Stdout, command.Stderr = &output, &output
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	// The signal comes when the thread that started it ends, which another goroutine could bring about.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	err := command.Run()
	lookup, _ := errors.AsType[*exec.Error](err)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case lookup != nil && errors.Is(lookup, exec.ErrNotFound):
		return fmt.Errorf("%s is not installed; `kiln doctor` names the packages that making images needs", lookup.Name)
	default:
		return fmt.Errorf("%w:\n%s", err, output.String())
	}
}

// tail keeps the end of what is written to it.
type tail struct{ kept []byte }

func (t *tail) Write(data []byte) (int, error) {
	const maxBytes = 2000
	t.kept = append(t.kept, data...)
	t.kept = t.kept[max(len(t.kept)-maxBytes, 0):]
	return len(data), nil
}

// String returns the text, safe for a terminal.
func (t *tail) String() string {
	return strings.TrimSpace(strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' {
			return ' '
		}
		return r
	}, string(t.kept)))
}
