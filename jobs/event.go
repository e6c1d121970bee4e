package jobs

import "unicode/utf8"

// Event is one item of a job's event stream: a change of state, a chunk of output, or the result.
type Event struct {
	Type EventType `json:"type" doc:"state, stdout, stderr, restart or done. Later versions may add to these."`
	// Cursor resumes the stream after this event.
	Cursor string `json:"cursor"`
	Text   string `json:"text,omitzero" doc:"The next chunk of stdout or stderr."`
	Base64 []byte `json:"base64,omitzero" doc:"The exact bytes, when they are not UTF-8."`
	// Result is set for EventState and EventDone.
	Result *Result `json:"result,omitzero" doc:"For state and done: what GET /v1/jobs/{id} gives."`
}

// EventType is the kind of an Event.
type EventType string

// The types of event.
const (
	// EventState says that the job is queued or running.
	EventState  EventType = "state"
	EventStdout EventType = "stdout"
	EventStderr EventType = "stderr"
	// EventRestart says that the job starts again, so the output so far should be discarded.
	EventRestart EventType = "restart"
	// EventDone carries the result, and is the last event.
	EventDone EventType = "done"
)

// OutputEvent returns the event for a chunk of stdout or stderr.
func OutputEvent(stream EventType, data []byte) Event {
	text, exact := textAndBytes(data)
	return Event{Type: stream, Text: text, Base64: exact}
}

// Bytes returns exactly what the program wrote.
func (e *Event) Bytes() []byte { return exactBytes(e.Text, e.Base64) }

// WholeRunes returns the length of data without an incomplete UTF-8 character at its end.
func WholeRunes(data []byte) int {
	for start := len(data) - 1; start >= 0 && start > len(data)-utf8.UTFMax; start-- {
		if utf8.RuneStart(data[start]) && !utf8.FullRune(data[start:]) {
			return start
		}
	}
	return len(data)
}
