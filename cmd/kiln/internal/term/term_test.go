package term

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"example.com/kiln/jobs"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// onScreen returns what draw sends to a real terminal.
func onScreen(t *testing.T, draw func(*Terminal)) string {
	screen := must(os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0))
	defer screen.Close()
	if err := unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0); err != nil {
		t.Fatal(err)
	}
	device := must(os.OpenFile(fmt.Sprint("/dev/pts/", must(unix.IoctlGetUint32(int(screen.Fd()), unix.TIOCGPTN))), os.O_RDWR|unix.O_NOCTTY, 0))
	draw(&Terminal{Stdout: device, Stderr: device})
	device.Close()
	shown, _ := io.ReadAll(screen) // It ends with EIO.
	return strings.ReplaceAll(string(shown), "\r\n", "\n")
}

func TestLiveOutputKeepsOnlyColoursAndTheyEndWithIt(t *testing.T) {
	t.Setenv("TERM", "xterm")
	const spelt = `\x1b[2J\u009b\u202e`
	for noColour, want := range map[string]string{"": "\x1b[8m" + spelt + "\x1b[0m\x1b[31mFailed\x1b[0m\n", "1": spelt + "Failed\n"} {
		t.Setenv("NO_COLOR", noColour)
		if got := onScreen(t, func(term *Terminal) {
			_ = term.ShowEvent(jobs.OutputEvent(jobs.EventStdout, []byte("\x1b[8m\x1b[2J\u009b\u202e")))
			term.Notef("%s", paint(term.Stderr, red, "Failed"))
		}); got != want {
			t.Errorf("with NO_COLOR=%s the screen has %q, want %q", noColour, got, want)
		}
	}
}

func TestAnEmptyLastCellKeepsTheColumns(t *testing.T) {
	var screen strings.Builder
	err := (&Terminal{Stdout: &screen}).PrintTable([][]string{{"A", "B"}, {"a", ""}, {"longer", "b"}})
	if want := "A       B\na\nlonger  b\n"; err != nil || screen.String() != want {
		t.Errorf("got %q, %v", screen.String(), err)
	}
}

func TestAJobCannotDriveTheTerminal(t *testing.T) {
	const hostile = "a\x1b[2J\x1b]0;title\a\r\n\t\u009b31m\u202e\x7f\xffé"
	var screen strings.Builder
	term := &Terminal{Stdout: &screen, Stderr: &screen}
	result := jobs.Result{Progress: jobs.Progress{Name: hostile, State: jobs.StateDone}}
	result.Status, result.Message = hostile, hostile

	summary := NewSummary()
	summary.Add(&result, "")
	term.PrintFailures(summary)
	term.PrintCounts(summary)
	if err := NewListing(term, false, RunColumns).Print(result); err != nil {
		t.Fatal(err)
	}
	if err := term.PrintJob(&result); err != nil {
		t.Fatal(err)
	}
	if text := screen.String(); strings.ContainsAny(text, "\x1b\a\r\t\u009b\u202e\x7f") || !strings.Contains(text, `a\x1b[2J`) || !strings.Contains(text, "é") {
		t.Errorf("the screen has %q", text)
	}
}

func TestExitCodeOfARun(t *testing.T) {
	for _, test := range []struct {
		execution          jobs.Execution
		fails, failsChecks bool
	}{
		{jobs.Execution{Status: jobs.StatusOK}, false, false},
		{jobs.Execution{Status: jobs.StatusOK, Verdict: jobs.VerdictFailed}, false, true},
		{jobs.Execution{Status: jobs.StatusTimeout}, false, true},
		{jobs.Execution{Status: "added_later"}, false, true},
		{jobs.Execution{Status: jobs.StatusInfraError}, true, true},
		{jobs.Execution{Status: jobs.StatusCancelled}, true, true},
	} {
		summary := NewSummary()
		summary.Add(&jobs.Result{Outcome: jobs.Outcome{Execution: test.execution}}, "")
		if plain, checked := summary.Err(false), summary.Err(true); (plain != nil) != test.fails || (checked != nil) != test.failsChecks {
			t.Errorf("%+v: got %v, and with --check %v", test.execution, plain, checked)
		}
	}
}
