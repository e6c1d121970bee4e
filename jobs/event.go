package jobs

import "unicode/utf8"

// Event is one thing that a job's followers are told.
type Event struct {
	Type EventType `json:"type" doc:"state, stdout, stderr, restart or done. Later versions may add to these."`
	// Cursor resumes the stream after this event.
	Cursor string `json:"cursor"`
	Text   string `json:"text,omitzero" doc:"The next piece of stdout or stderr."`
	Base64 []byte `json:"base64,omitzero" doc:"The exact bytes, when they are not UTF-8."`
	// Result is set for EventState and EventDone.
	Result *Result `json:"result,omitzero" doc:"For state and done: what GET /v1/jobs/{id} gives."`
}

// EventType says what an event tells.
type EventType string

// The types of event.
const (
	// EventState says that the job is queued or running.
	EventState  EventType = "state"
	EventStdout EventType = "stdout"
	EventStderr EventType = "stderr"
	// EventRestart says that the output so far was that of an attempt which came to no result.
	EventRestart EventType = "restart"
	// EventDone is the last.
	EventDone EventType = "done"
)

// OutputEvent returns the event for a piece of stdout or stderr.
func OutputEvent(stream EventType, data []byte) Event {
	text, exact := textAndBytes(data)
	return Event{Type: stream, Text: text, Base64: exact}
}

// Bytes returns exactly what the program wrote.
func (e *Event) Bytes() []byte { return exactBytes(e.Text, e.Base64) }

// WholeRunes returns the length of data without a character that its end cuts short.
func WholeRunes(data []byte) int {
	for start := len(data) - 1; start >= 0 && start > len(data)-utf8.UTFMax; start-- {
		if utf8.RuneStart(data[start]) && !utf8.FullRune(data[start:]) {
			return start
		}
	}
	return len(data)
}
