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

	Watch   Op = "watch"
	Changes Op = "changes"
	Unwatch Op = "unwatch"

	Dial    Op = "dial"
	Measure Op = "measure"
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

	FileOptions FileOptions       `json:"file_options,omitzero"`
	Attributes  map[string]string `json:"attributes,omitzero"`

	Watch   WatchOptions `json:"watch,omitzero"`
	Watcher string       `json:"watcher,omitzero"`

	Port uint16 `json:"port,omitzero"`
}

// FileOptions change what every call on files does.
type FileOptions struct {
	// AsRoot acts with root's rights. The user then only has the home, and owns what the call makes or writes.
	AsRoot bool `json:"as_root,omitzero"`
	// AttributePrefix picks the extended attributes that describe a file, and that an upload replaces.
	AttributePrefix string `json:"attribute_prefix,omitzero"`
}

// WatchOptions say what a watcher reports.
type WatchOptions struct {
	Recursive bool `json:"recursive,omitzero"`
	// Describe adds the file to each change, if it is still there.
	Describe bool `json:"describe,omitzero"`
}

// File describes a file with more than the native routes show.
type File struct {
	jobs.FileInfo
	// Dir is the absolute path of its directory.
	Dir string `json:"dir,omitzero"`
	// Resolved and ResolvedType are those of the file where a symbolic link ends, if there is one.
	Resolved     string        `json:"resolved,omitzero"`
	ResolvedType jobs.FileType `json:"resolved_type,omitzero"`
	// Attributes are named without their prefix.
	Attributes map[string]string `json:"attributes,omitzero"`
}

// Change is one thing that a watcher has seen.
type Change struct {
	// Kind is create, write, remove, rename or chmod.
	Kind string `json:"kind"`
	// Name is relative to the watched directory.
	Name string `json:"name"`
	File *File  `json:"file,omitzero"`
}

// Usage is what a sandbox has in use. Only Cores is measured from the host.
type Usage struct {
	Cores       float64 `json:"cores"`
	MemoryBytes int64   `json:"memory_bytes"`
	DiskBytes   int64   `json:"disk_bytes"`
}

// Answer answers a call. Its zero value is a success.
type Answer struct {
	Problem *jobs.Problem `json:"problem,omitzero"`
	// Absent says that the worker does not have the sandbox open: it is about to, or the sandbox has just ended.
	Absent bool `json:"absent,omitzero"`

	Process   jobs.Process      `json:"process,omitzero"`
	Processes []jobs.Process    `json:"processes,omitzero"`
	Event     jobs.ProcessEvent `json:"event,omitzero"`
	File      File              `json:"file,omitzero"`
	Files     []File            `json:"files,omitzero"`
	// NextCursor is set if a listing goes on.
	NextCursor string `json:"next_cursor,omitzero"`

	Watcher string   `json:"watcher,omitzero"`
	Changes []Change `json:"changes,omitzero"`
	// More says that the watcher may have more changes.
	More  bool  `json:"more,omitzero"`
	Usage Usage `json:"usage,omitzero"`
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
