package term

import (
	"os"

	xterm "golang.org/x/term"

	"example.com/kiln/jobs"
)

// IsInteractive reports whether both stdin and stdout are a terminal.
func (t *Terminal) IsInteractive() bool { return isTerminal(t.Stdin) && isTerminal(t.Stdout) }

// Size returns the size of an interactive terminal, or the customary one if it has none.
func (t *Terminal) Size() jobs.TerminalSize {
	columns, rows, err := xterm.GetSize(int(t.Stdout.(*os.File).Fd()))
	if err != nil || columns == 0 || rows == 0 {
		return jobs.TerminalSize{Rows: 24, Columns: 80}
	}
	return jobs.TerminalSize{Rows: rows, Columns: columns}
}

// MakeRaw makes an interactive terminal pass on every key as it is typed, until restore is called.
func (t *Terminal) MakeRaw() (restore func(), err error) {
	stdin := int(t.Stdin.(*os.File).Fd())
	state, err := xterm.MakeRaw(stdin)
	if err != nil {
		return nil, err
	}
	return func() { _ = xterm.Restore(stdin, state) }, nil
}

// PassThrough writes a sandbox's output on stdout with its control characters, as ssh does. Only `kiln shell` may call it.
func (t *Terminal) PassThrough(output []byte) error { return t.output(output) }
