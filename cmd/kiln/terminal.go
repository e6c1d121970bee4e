package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"syscall"
	"text/tabwriter"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/schollz/progressbar/v3"
	xterm "golang.org/x/term"

	"example.com/kiln/jobs/records"
)

// terminal is a command's three streams. Results go to stdout and all else to stderr.
type terminal struct {
	stdin          io.Reader
	stdout, stderr io.Writer

	// mu keeps lines from landing in the middle of the bar.
	mu  sync.Mutex
	bar *progressbar.ProgressBar
	// tinted is a stream on which a job has set a colour, or nil.
	tinted io.Writer
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && xterm.IsTerminal(int(file.Fd()))
}

// drawable says whether a stream understands carriage returns and colours.
func drawable(stream io.Writer) bool { return isTerminal(stream) && os.Getenv("TERM") != "dumb" }

// notef prints a line on stderr. Text that comes from a job must be made printable first.
func (t *terminal) notef(format string, args ...any) {
	t.untint()
	_, _ = t.write(t.stderr, fmt.Appendf(nil, format+"\n", args...))
}

// warnf says on stderr that something which the user asked for is not done, or not as they may expect.
func (t *terminal) warnf(format string, args ...any) {
	t.notef("kiln: warning: %s", printable(fmt.Sprintf(format, args...)))
}

// noteWriter is stderr for loggers, clear of the bar.
type noteWriter struct{ term *terminal }

func (w noteWriter) Write(data []byte) (int, error) { return w.term.write(w.term.stderr, data) }

func (t *terminal) write(stream io.Writer, data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.bar != nil && isTerminal(stream) {
		_, _ = io.WriteString(t.stderr, eraseLine)
	}
	return stream.Write(data)
}

var errOutputClosed = errors.New("the output was closed")

func (t *terminal) output(data []byte) error {
	_, err := t.write(t.stdout, data)
	if errors.Is(err, syscall.EPIPE) {
		return errOutputClosed
	}
	return err
}

// printJSON writes value as one line on stdout.
func (t *terminal) printJSON(value any) error {
	data, err := json.Marshal(value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	return t.output(records.AppendLine(nil, data))
}

// printTable writes aligned rows on stdout. Every cell is made printable.
func (t *terminal) printTable(rows [][]string) error {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = printable(cell)
		}
		// An empty last cell keeps its tab: without it, the columns would start anew at that row.
		_, _ = fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	_ = table.Flush()
	var trimmed []byte
	for line := range strings.Lines(text.String()) {
		trimmed = append(append(trimmed, strings.TrimRight(line, " \n")...), '\n')
	}
	return t.output(trimmed)
}
