package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"text/tabwriter"
	"unicode"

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
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && xterm.IsTerminal(int(file.Fd()))
}

// drawable says whether a stream understands carriage returns and colours.
func drawable(stream io.Writer) bool { return isTerminal(stream) && os.Getenv("TERM") != "dumb" }

// notef prints a line on stderr. Text that comes from a job must be made printable first.
func (t *terminal) notef(format string, args ...any) {
	_, _ = t.write(t.stderr, fmt.Appendf(nil, format+"\n", args...))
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
		_, _ = fmt.Fprintln(table, strings.TrimRight(strings.Join(cells, "\t"), "\t"))
	}
	_ = table.Flush()
	return t.output([]byte(text.String()))
}

// printable spells out whatever could move the cursor, change colours, or hide or reorder text.
func printable(text string) string {
	var shown strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			shown.WriteRune(r)
		} else {
			shown.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return shown.String()
}

// shorten cuts text to at most limit characters.
func shorten(text string, limit int) string {
	if runes := []rune(text); len(runes) > limit {
		return string(runes[:limit-1]) + "…"
	}
	return text
}

type colour string

const (
	red    colour = "31"
	green  colour = "32"
	yellow colour = "33"
)

// paint colours text that is bound for stream.
func paint(stream io.Writer, c colour, text string) string {
	if !drawable(stream) || os.Getenv("NO_COLOR") != "" {
		return text
	}
	return "\x1b[" + string(c) + "m" + text + "\x1b[0m"
}

func plural(count int, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return strconv.Itoa(count) + " " + noun + "s"
}
