// Package livecall is what an API node and a worker say to each other, over the relay, about the processes,
// files and ports of a held sandbox. Each call is one HTTP request. Calls and answers are lines of JSON:
//
//	most calls   Call -> Answer
//	Attach       Call -> Answer, then an Answer for each event
//	Upload       Call -> Answer, then the file's bytes -> Answer
//	Download     Call -> Answer, and the file's bytes
//	Dial         Call -> Answer, then bytes both ways
//
// A worker that fails after its first Answer breaks the response off.
package livecall

import (
	"bufio"
	"io"

	"github.com/go-json-experiment/json"

	"example.com/kiln/jobs"
)

// Op is what a call does.
type Op string

// The operations.
const (
	Start     Op = "start"
	Processes Op = "processes"
	Attach    Op = "attach"
	Input     Op = "input"
	Signal    Op = "signal"
	Resize    Op = "resize"

	Stat     Op = "stat"
	List     Op = "list"
	MakeDir  Op = "mkdir"
	Move     Op = "move"
	Remove   Op = "remove"
	Upload   Op = "upload"
	Download Op = "download"

	Dial Op = "dial"
)

// Call is a request whose form the API node has checked. An operation reads only the fields that it needs.
type Call struct {
	Op      Op     `json:"op"`
	Tenant  int32  `json:"tenant"`
	Sandbox string `json:"sandbox"`
	// Actor names the caller's key in the audit log.
	Actor string `json:"actor,omitzero"`
	// IdempotencyKey makes a repeated call get the answer of the first.
	IdempotencyKey []byte `json:"idempotency_key,omitzero"`

	Spec       *jobs.ProcessSpec `json:"spec,omitzero"`
	PID        int               `json:"pid,omitzero"`
	Cursor     string            `json:"cursor,omitzero"`
	Follow     bool              `json:"follow,omitzero"`
	Data       []byte            `json:"data,omitzero"`
	CloseInput bool              `json:"close_input,omitzero"`
	Signal     string            `json:"signal,omitzero"`
	Size       jobs.TerminalSize `json:"size,omitzero"`

	User string `json:"user,omitzero"`
	// Path and To are bytes, since a name need not be UTF-8.
	Path []byte `json:"path,omitzero"`
	To   []byte `json:"to,omitzero"`

	Port uint16 `json:"port,omitzero"`
}

// Answer answers a call. Its zero value is a success.
type Answer struct {
	Problem *jobs.Problem `json:"problem,omitzero"`
	// Absent says that the worker does not have the sandbox open: it is about to, or the sandbox has just ended.
	Absent bool `json:"absent,omitzero"`

	Process   jobs.Process      `json:"process,omitzero"`
	Processes []jobs.Process    `json:"processes,omitzero"`
	Event     jobs.ProcessEvent `json:"event,omitzero"`
	File      jobs.FileInfo     `json:"file,omitzero"`
	Files     []jobs.FileInfo   `json:"files,omitzero"`
	// NextCursor is set if a listing goes on.
	NextCursor string `json:"next_cursor,omitzero"`
}

// Write writes a Call or an Answer.
func Write(w io.Writer, message any) error {
	line, err := json.Marshal(message, json.Deterministic(true))
	if err != nil {
		return err
	}
	_, err = w.Write(append(line, '\n'))
	return err
}

// Read reads a Call or an Answer. It returns io.EOF if the other end has no more to say.
func Read[T Call | Answer](r *bufio.Reader) (message T, err error) {
	line, err := r.ReadBytes('\n')
	if err != nil {
		return message, err
	}
	err = json.Unmarshal(line, &message)
	return message, err
}
