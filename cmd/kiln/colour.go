package main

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

const plainAgain = "\x1b[0m"

func colourful(stream io.Writer) bool { return drawable(stream) && os.Getenv("NO_COLOR") == "" }

// paint colours text that is bound for stream.
func paint(stream io.Writer, c colour, text string) string {
	if !colourful(stream) {
		return text
	}
	return "\x1b[" + string(c) + "m" + text + plainAgain
}

// harmless keeps a job's bytes from giving orders to a terminal. A file or a pipe gets them as they are.
func (t *terminal) harmless(stream io.Writer, data []byte) []byte {
	if !isTerminal(stream) {
		return data
	}
	return controls.ReplaceAllFunc([]byte(jobs.AsText(data)), func(control []byte) []byte {
		switch isColour := control[len(control)-1] == 'm'; {
		case !isColour:
			return []byte(printable(string(control)))
		case !colourful(stream):
			return nil
		}
		t.mu.Lock()
		defer t.mu.Unlock()
		t.tinted = stream
		return control
	})
}

// controls matches a change of colour, a control character that does more than lay out lines, or one that reorders text.
var controls = regexp.MustCompile(`\x1b\[[0-9;]*m|[^\P{Cc}\t\n\r]|[\x{202a}-\x{202e}\x{2066}-\x{2069}]`)

// untint ends a job's colours, which could hide what kiln or the shell says next.
func (t *terminal) untint() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.tinted != nil {
		_, _ = io.WriteString(t.tinted, plainAgain)
		t.tinted = nil
	}
}
