package term

import (
	"example.com/kiln/jobs"
)

// ShowEvent shows one event of a job. Output goes to the stream that the job wrote it to.
func (t *Terminal) ShowEvent(event jobs.Event) error {
	switch event.Type {
	case jobs.EventStdout:
		return t.output(t.sanitize(t.Stdout, event.Bytes()))
	case jobs.EventStderr:
		t.showOnStderr(event.Bytes())
	case jobs.EventRestart:
		t.Notef("kiln: that attempt came to no result; the job's output starts again")
	case jobs.EventState:
		t.NoteWaiting(event.Result.Waiting)
	case jobs.EventDone:
		t.showOnStderr([]byte(event.Result.CompileOutput))
	}
	return nil
}

// NoteFailure says on stderr why a job failed, if it did.
func (t *Terminal) NoteFailure(result *jobs.Result) {
	if result.Good() {
		return
	}
	if result.Status == jobs.StatusSetupError {
		t.showOnStderr([]byte(result.SetupOutput))
	}
	t.Notef("kiln: %s: %s", Printable(string(result.Status)), Printable(result.Message))
}

// NoteWaiting says why queued work cannot start, if there is a reason.
func (t *Terminal) NoteWaiting(reason string) {
	if reason != "" {
		t.Notef("Waiting: %s", Printable(reason))
	}
}

func (t *Terminal) showOnStderr(output []byte) {
	_, _ = t.write(t.Stderr, t.sanitize(t.Stderr, output))
}
