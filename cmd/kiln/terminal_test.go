package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"example.com/kiln/cmd/kiln/kilntest"
	"example.com/kiln/jobs"
)

// onScreen returns what draw sends to a real terminal.
func onScreen(t *testing.T, draw func(*terminal)) string {
	screen := must(os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0))
	defer screen.Close()
	if err := unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0); err != nil {
		t.Fatal(err)
	}
	device := must(os.OpenFile(fmt.Sprint("/dev/pts/", must(unix.IoctlGetUint32(int(screen.Fd()), unix.TIOCGPTN))), os.O_RDWR|unix.O_NOCTTY, 0))
	draw(&terminal{stdout: device, stderr: device})
	device.Close()
	shown, _ := io.ReadAll(screen) // It ends with EIO.
	return strings.ReplaceAll(string(shown), "\r\n", "\n")
}

func TestLiveOutputKeepsOnlyColoursAndTheyEndWithIt(t *testing.T) {
	t.Setenv("TERM", "xterm")
	const spelt = `\x1b[2J\u009b\u202e`
	for noColour, want := range map[string]string{"": "\x1b[8m" + spelt + "\x1b[0m\x1b[31mFailed\x1b[0m\n", "1": spelt + "Failed\n"} {
		t.Setenv("NO_COLOR", noColour)
		if got := onScreen(t, func(term *terminal) {
			_ = term.showEvent(jobs.OutputEvent(jobs.EventStdout, []byte("\x1b[8m\x1b[2J\u009b\u202e")))
			term.notef("%s", paint(term.stderr, red, "Failed"))
		}); got != want {
			t.Errorf("with NO_COLOR=%s the screen has %q, want %q", noColour, got, want)
		}
	}
}

func TestAnEmptyLastCellKeepsTheColumns(t *testing.T) {
	var screen strings.Builder
	err := (&terminal{stdout: &screen}).printTable([][]string{{"A", "B"}, {"a", ""}, {"longer", "b"}})
	if want := "A       B\na\nlonger  b\n"; err != nil || screen.String() != want {
		t.Errorf("got %q, %v", screen.String(), err)
	}
}

func TestCompletion(t *testing.T) {
	stack := kilntest.Up(t, "--slots", "0")
	batch := stdoutOf(t, stack.Command("submit", "--name", "a\x1b[2J\n", "-").WithStdin(`{"command": ["true"], "name": "only"}`))
	complete := func(line string) string { return stdoutOf(t, stack.Command(strings.Split("__complete "+line, " ")...)) }
	for line, want := range map[string]string{
		"res":              "results\t",
		"up --backend fi":  "\nfirecracker\n",
		"exec --language ": "\npython\n",
		"up --data-dir ":   ":16",
		"run ":             ":0",
		"tenant list ":     ":4",
	} {
		if got := complete(line); !strings.Contains(got, want) {
			t.Errorf("%q completes to %q, want %q", line, got, want)
		}
	}
	for line, want := range map[string]string{"cancel ": batch + "\t" + `a\x1b[2J\n queued`, "logs -f ": "\tonly queued"} {
		// A server that is slow just then offers no ids.
		var got string
		kilntest.Eventually(t, line+"completes to an id", func() bool {
			got = complete(line)
			return !strings.HasPrefix(got, ":")
		})
		if !strings.Contains(got, want) {
			t.Errorf("%q completes to %q, want %q", line, got, want)
		}
	}
}
