// Package term writes all that the commands show to a person: messages, tables,
// summaries, progress bars and the output of jobs. It escapes whatever a job
// could use to control the terminal.
package term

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

	"example.com/kiln/cmd/kiln/internal/exit"
	"example.com/kiln/jobs/records"
)

// Terminal is a command's three streams. Results go to stdout and all else to stderr.
type Terminal struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer

	// mu keeps lines from being written into the middle of the progress bar.
	mu  sync.Mutex
	bar *progressbar.ProgressBar
	// coloured is a stream on which a job has set a colour, or nil.
	coloured io.Writer
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && xterm.IsTerminal(int(file.Fd()))
}

// understandsANSI reports whether a stream takes carriage returns and colours.
func understandsANSI(stream io.Writer) bool { return isTerminal(stream) && os.Getenv("TERM") != "dumb" }

// Notef prints a line on stderr. Text that comes from a job must go through Printable first.
func (t *Terminal) Notef(format string, args ...any) {
	t.ResetColour()
	_, _ = t.write(t.Stderr, fmt.Appendf(nil, format+"\n", args...))
}

// Warnf says on stderr that something which the user asked for is not done, or not as they may expect.
func (t *Terminal) Warnf(format string, args ...any) {
	t.Notef("kiln: warning: %s", Printable(fmt.Sprintf(format, args...)))
}

// PrintError prints each line of err on stderr.
func (t *Terminal) PrintError(err error) {
	for line := range strings.Lines(err.Error()) {
		if line := strings.TrimSpace(line); line != "" {
			t.Notef("kiln: %s", Printable(line))
		}
	}
	if errors.Is(err, syscall.ENOSPC) {
		t.Notef("kiln: the disk is full; free some space and try again")
	}
}

// LogWriter returns stderr for a logger. It erases the progress bar before each write.
func (t *Terminal) LogWriter() io.Writer { return logWriter{t} }

type logWriter struct{ term *Terminal }

func (w logWriter) Write(data []byte) (int, error) { return w.term.write(w.term.Stderr, data) }

func (t *Terminal) write(stream io.Writer, data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.bar != nil && isTerminal(stream) {
		_, _ = io.WriteString(t.Stderr, eraseLine)
	}
	return stream.Write(data)
}

func (t *Terminal) output(data []byte) error {
	_, err := t.write(t.Stdout, data)
	if errors.Is(err, syscall.EPIPE) {
		return exit.ErrOutputClosed
	}
	return err
}

// PrintJSON writes value as one line on stdout.
func (t *Terminal) PrintJSON(value any) error {
	data, err := json.Marshal(value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	return t.output(records.AppendLine(nil, data))
}

// PrintLine writes text, made printable, as one line on stdout.
func (t *Terminal) PrintLine(text string) error { return t.PrintTable([][]string{{text}}) }

// PrintTable writes aligned rows on stdout. Every cell is made printable.
func (t *Terminal) PrintTable(rows [][]string) error {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = Printable(cell)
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
