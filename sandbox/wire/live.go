package wire

import (
	"io/fs"
	"net/netip"
	"syscall"
	"time"
)

// The live tunnel serves a held sandbox beside its steps. The host opens a connection for each call,
// and any number of calls run at once:
//
//	Call (most operations)     -> Answer
//	Call (Attach)              -> Answer (Answer | Stdout | Stderr)* Exit
//	Call (Input | Upload)      -> Answer, then  Data* End -> Answer
//	Call (Download)            -> Answer Data* Answer
//	Call (Dial)                -> Answer, then plain bytes both ways
//
// The agent opens connections too, for the host's proxy.

// OpenLive starts the live tunnel, in place of any that the sandbox had before it was restored.
type OpenLive struct {
	// Proxy has the agent take connections on ProxyAddress from now on.
	Proxy bool `json:",omitempty"`
}

// Op is what a call does.
type Op string

// The operations.
const (
	OpSpawn     Op = "spawn"
	OpProcesses Op = "processes"
	OpAttach    Op = "attach"
	OpInput     Op = "input"
	OpSignal    Op = "signal"
	OpResize    Op = "resize"
	// OpKillLargest kills the command that has the process with the most resident memory.
	OpKillLargest Op = "kill largest"

	OpStat     Op = "stat"
	OpList     Op = "list"
	OpMakeDir  Op = "mkdir"
	OpMove     Op = "move"
	OpRemove   Op = "remove"
	OpUpload   Op = "upload"
	OpDownload Op = "download"

	// OpWatch starts a watcher of a directory, OpChanges takes what it has seen, and OpUnwatch ends it.
	OpWatch   Op = "watch"
	OpChanges Op = "changes"
	OpUnwatch Op = "unwatch"

	OpDial  Op = "dial"
	OpUsage Op = "usage"
)

// Call starts a connection in the live tunnel. An operation reads only the fields that it needs.
type Call struct {
	Op Op
	// User is the user to spawn a process or touch a file as. See SetUser.
	User string `json:",omitempty"`

	Spawn *Spawn `json:",omitempty"`
	PID   int    `json:",omitempty"`
	// Offset is the byte of a process's output, or of a file, to start from.
	Offset int64          `json:",omitempty"`
	Signal syscall.Signal `json:",omitempty"`
	Size   TerminalSize   `json:",omitzero"`
	// CloseInput closes the process's stdin after the bytes of an Input.
	CloseInput bool `json:",omitempty"`
	// MinBytes spares a process that has less resident memory from OpKillLargest.
	MinBytes int64 `json:",omitempty"`

	// Path is absolute or starts with ~/, as does To. They are bytes, since a name need not be UTF-8.
	Path []byte      `json:",omitempty"`
	To   []byte      `json:",omitempty"`
	Mode fs.FileMode `json:",omitempty"`
	// After is the name after which a listing starts.
	After []byte `json:",omitempty"`
	FileOptions
	// Attributes are given to an uploaded file, in place of all that it had with the AttributePrefix.
	Attributes map[string][]byte `json:",omitempty"`

	Watch   Watch  `json:",omitzero"`
	Watcher string `json:",omitempty"`
	// Wait holds OpChanges until there is a change.
	Wait bool `json:",omitempty"`

	Address netip.AddrPort `json:",omitzero"`
}

// FileOptions change what every call on files does.
type FileOptions struct {
	// AsRoot acts with root's rights. User then only has the home, and owns what the call makes or writes.
	AsRoot bool `json:",omitempty"`
	// AttributePrefix has files described with those of their extended attributes whose names begin with it.
	AttributePrefix string `json:",omitempty"`
}

// Watch says what a watcher reports.
type Watch struct {
	Recursive bool `json:",omitempty"`
	// Describe adds the file to each change, as it is when the change is taken.
	Describe bool `json:",omitempty"`
}

// FileChange is one thing that a watcher has seen.
type FileChange struct {
	// Kind is create, write, remove, rename or chmod. A file that is renamed also has a create, under its new name.
	Kind string
	// Name is relative to the watched directory.
	Name []byte
	File *FileInfo `json:",omitempty"`
}

// Usage is what a sandbox has in use, by its own account.
type Usage struct{ MemoryBytes, DiskBytes int64 }

// Answer answers a call.
type Answer struct {
	// Error is empty on success. Errno is its cause, if a system call failed.
	Error string        `json:",omitempty"`
	Errno syscall.Errno `json:",omitempty"`

	Processes []Process    `json:",omitempty"`
	Files     []FileInfo   `json:",omitempty"`
	Watcher   string       `json:",omitempty"`
	Changes   []FileChange `json:",omitempty"`
	Usage     Usage        `json:",omitzero"`
	// More says that a listing goes on past its last file.
	More bool `json:",omitempty"`
	// Offset, during an Attach, is that of the output which follows. It jumps if older output was dropped.
	Offset int64 `json:",omitempty"`
	// Killed says that OpKillLargest killed something, and KilledStep that it was part of a step.
	Killed     bool `json:",omitempty"`
	KilledStep bool `json:",omitempty"`
}

// The limits of the live tunnel.
const (
	// MaxProcesses bounds the live processes that run at once, and MaxEndedProcesses those that stay listed afterwards.
	MaxProcesses      = 256
	MaxEndedProcesses = 32
	// KeptOutputBytes is how much of a live process's latest output can be read again.
	KeptOutputBytes = 1 << 20
	// ListPage is the most files, or changes, that one Answer has.
	ListPage = 1000
	// MaxAttributeBytes bounds the extended attributes that describe one file. The rest are left out.
	MaxAttributeBytes = 4 << 10
	// MaxCalls bounds the calls that run at once. More wait.
	MaxCalls = 320
)

// Spawn describes a live process.
type Spawn struct {
	Argv []string
	Env  []string
	Dir  string
	// Terminal, if set, runs the process on a pseudo-terminal of that size. All its output then counts as stdout.
	Terminal *TerminalSize `json:",omitempty"`
	// Stdin keeps the process's input open. Without it, and without a terminal, the input is empty.
	Stdin bool `json:",omitempty"`
	// Wall, if not zero, is the time after which the process is killed with all that it started.
	Wall time.Duration `json:",omitempty"`
}

// TerminalSize is in characters.
type TerminalSize struct{ Rows, Columns uint16 }

// Process is the state of a live process.
type Process struct {
	// PID is the id that the process has inside the sandbox.
	PID int
	// Argv is cut short if it is long.
	Argv     []string
	Dir      string
	User     string
	Terminal bool `json:",omitempty"`
	Started  time.Time
	// OutputBytes counts all that it has written, to both streams.
	OutputBytes int64
	// Exit is nil while it runs.
	Exit *Exit `json:",omitempty"`
}

// FileInfo describes a file without following a symbolic link.
type FileInfo struct {
	Name         []byte
	Mode         fs.FileMode
	Size         int64
	ModTime      time.Time
	Owner, Group string
	// Link is the target of a symbolic link.
	Link []byte `json:",omitempty"`
	// Resolved is the absolute path where that link ends, and ResolvedMode the mode of the file there. Both are zero if there is none.
	Resolved     []byte      `json:",omitempty"`
	ResolvedMode fs.FileMode `json:",omitempty"`
	// Dir is the directory that the file is in, as the call named it, with ~ expanded.
	Dir []byte `json:",omitempty"`
	// Attributes are by name, without the AttributePrefix.
	Attributes map[string][]byte `json:",omitempty"`
}
