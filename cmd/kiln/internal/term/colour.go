package term

import (
	"io"
	"os"
	"regexp"

	"example.com/kiln/jobs"
)

type colour string

const (
	red    colour = "31"
	green  colour = "32"
	yellow colour = "33"
)

const resetSequence = "\x1b[0m"

func usesColour(stream io.Writer) bool { return understandsANSI(stream) && os.Getenv("NO_COLOR") == "" }

// paint colours text, if stream shows colours.
func paint(stream io.Writer, c colour, text string) string {
	if !usesColour(stream) {
		return text
	}
	return "\x1b[" + string(c) + "m" + text + resetSequence
}

// sanitize escapes the control sequences in a job's output, except for colours. A file or a pipe gets the bytes unchanged.
func (t *Terminal) sanitize(stream io.Writer, data []byte) []byte {
	if !isTerminal(stream) {
		return data
	}
	return controls.ReplaceAllFunc([]byte(jobs.AsText(data)), func(control []byte) []byte {
		switch isColour := control[len(control)-1] == 'm'; {
		case !isColour:
			return []byte(Printable(string(control)))
		case !usesColour(stream):
			return nil
		}
		t.mu.Lock()
		defer t.mu.Unlock()
		t.coloured = stream
		return control
	})
}

// controls matches a change of colour, a control character that does more than lay out lines, or one that reorders text.
var controls = regexp.MustCompile(`\x1b\[[0-9;]*m|[^\P{Cc}\t\n\r]|[\x{202a}-\x{202e}\x{2066}-\x{2069}]`)

// ResetColour ends a job's colours, which could hide what kiln or the shell says next.
func (t *Terminal) ResetColour() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.coloured != nil {
		_, _ = io.WriteString(t.coloured, resetSequence)
		t.coloured = nil
	}
}
