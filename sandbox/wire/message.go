package wire

import (
	"io/fs"
	"syscall"
	"time"
)

// Hello opens the conversation. A sandbox restored from a snapshot hears it a
// second time, with the same limits and a new seed and time.
type Hello struct {
	MemoryBytes int64
	Pids        int
	StackBytes  int64
	DiskBytes   int64
	// Writable lists directories of the image to make copy-on-write.
	Writable []string `json:",omitempty"`
	// Disk says that the backend has made the whole root writable.
	Disk bool `json:",omitempty"`
	// Layers is how many layers the backend has mounted, each at its LayerDir. The first SharedLayers of them lie
	// beneath the root, and the rest above it. If there are any, the root is read-only, and a Disk is at DiskDir.
	Layers       int `json:",omitempty"`
	SharedLayers int `json:",omitempty"`
	// Root lets commands run as any user, and lets set-id programs work.
	Root bool `json:",omitempty"`
	// LongLived says that one process may be killed for memory while the others go on.
	LongLived bool `json:",omitempty"`

	// BootID is what the sandbox's boot_id should read from now on, or empty if it goes on from a checkpoint.
	BootID string `json:",omitempty"`

	// Seed and Now are for a guest whose kernel was cloned with it.
	Seed []byte
	Now  time.Time
}

// WritableRefusal begins the error for a Hello whose Writable does not suit the image.
const WritableRefusal = "writable path "

// Done ends every answer but that to Run.
type Done struct {
	// Error is empty on success.
	Error string `json:",omitempty"`
	// Errno is the cause of Error, if a system call failed.
	Errno syscall.Errno `json:",omitempty"`
	// Warm, after Hello, WarmUp or Ping, says that a prestarted process is waiting.
	Warm bool `json:",omitempty"`
	// WarmedUp, after WarmUp, says that the waiting process could warm up and has done so.
	WarmedUp bool `json:",omitempty"`
	// Processes, after CountProcesses, is how many there are besides the agent.
	Processes int `json:",omitempty"`
	// Wiped, after Reset, says that a marked file had changed, so all are gone.
	Wiped bool `json:",omitempty"`
	// Truncated, after Get, says that files were left out for the caps.
	Truncated bool `json:",omitempty"`
	// Home, after SetUser, is the home directory that the user's commands get.
	Home string `json:",omitempty"`
}

// SetUser names the user for the requests that follow: a name or a uid of the image, or "" for JobUser.
type SetUser struct {
	User string
	// IDs, if set, takes the place of User. The commands' environment is then left as it is.
	IDs *IDs `json:",omitempty"`
	// WorkDirMode, unless it is zero, gives WorkDir to the user, with this mode.
	WorkDirMode fs.FileMode `json:",omitempty"`
}

// IDs are those of a user who need have no account.
type IDs struct {
	UID, GID uint32
	Groups   []uint32
}

// Put places the entries that follow beneath Dir, as the job's user. Beneath
// SupportDir they belong to the agent.
type Put struct {
	Dir string
	// KeepDirs refuses an entry whose place is taken by a directory that is not empty.
	KeepDirs bool `json:",omitempty"`
}

// ReadFile asks for the bytes of one file, as the job's user. Links are followed.
type ReadFile struct {
	Path     string
	MaxBytes int64
}

// WriteFile writes the bytes that follow to one file, as the job's user. Links are
// followed, and a file that is there keeps its mode.
type WriteFile struct {
	Path string
	Mode fs.FileMode
}

// ErrnoSpecialFile refuses to read or write a FIFO, a socket or a device, any of which could
// block the agent. Linux gives the same when a socket is opened.
const ErrnoSpecialFile = syscall.ENXIO

// ErrnoNoUser refuses a user whom the sandbox does not have. No call on a file or a process gives it otherwise.
const ErrnoNoUser = syscall.EUSERS

// Get asks for the regular files beneath Dir that match a glob. Links are never followed.
type Get struct {
	Dir      string
	Globs    []string
	MaxBytes int64
	MaxFiles int
}

// Entry announces a file, directory or symbolic link. A file's bytes follow in Data frames.
type Entry struct {
	// Path is relative. It and Link are bytes, since a name need not be UTF-8.
	Path []byte
	Mode fs.FileMode
	// Link is the target of a symbolic link. For a regular file it is the path of an earlier one to link to.
	Link []byte `json:",omitempty"`
	// Size is the number of bytes that follow.
	Size    int64     `json:",omitempty"`
	ModTime time.Time `json:",omitzero"`
}

// Start says how a command's process is created.
type Start string

const (
	// StartCold executes the command.
	StartCold Start = ""
	// StartAndPause executes a command that pauses itself before it does any work,
	// and answers once it has. The process speaks on descriptor 3: see package agent.
	StartAndPause Start = "pause"
	// StartResume lets the paused process go on as this command.
	StartResume Start = "resume"
	// StartFork lets a copy of the paused process go on as this command.
	StartFork Start = "fork"
	// StartShared has the paused process run its program itself, and pause again if that ends well.
	// If none is paused, it executes the command, which must do the same.
	StartShared Start = "shared"
)

// Run starts a command as the job's user and answers when its main process exits.
type Run struct {
	Argv  []string `json:",omitempty"`
	Env   []string `json:",omitempty"`
	Dir   string   `json:",omitempty"`
	Start Start    `json:",omitempty"`

	Wall time.Duration
	// CPU is enforced only by an agent that meters its jobs.
	CPU time.Duration
	// Grace, if set, is the time between the SIGINT that a command gets when it is out of time, and its kill.
	Grace time.Duration `json:",omitempty"`
	// KeepOthers keeps the processes that outlive the main one.
	KeepOthers bool `json:",omitempty"`
	// Delegates says that the command hands its work to an interpreter which an earlier command started.
	Delegates bool `json:",omitempty"`
	// PipeStdin makes stdin a pipe, fed on request. Otherwise all of it follows at once, and is a file.
	PipeStdin bool `json:",omitempty"`
	// Proxy opens a Tunnel for as long as the command runs.
	Proxy bool `json:",omitempty"`
}

// Limit names a limit at which a command was killed.
type Limit string

// The limits that can end a command.
const (
	LimitWall   Limit = "wall"
	LimitCPU    Limit = "cpu"
	LimitMemory Limit = "memory"
	LimitOutput Limit = "output"
	// LimitInterrupted is no limit of the job's: its caller stopped it.
	LimitInterrupted Limit = "interrupted"
)

// Exit ends the answer to Run.
type Exit struct {
	// Error says that the agent failed, and StartError that the command could not be executed.
	Error      string `json:",omitempty"`
	StartError string `json:",omitempty"`

	Code   int
	Signal int
	Limit  Limit `json:",omitempty"`

	Wall            time.Duration
	PeakMemoryBytes int64
	// CPU is set only by an agent that meters its jobs; otherwise the host measures it.
	CPU time.Duration `json:",omitempty"`
	// Warm says that a paused process is waiting for the next command.
	Warm bool `json:",omitempty"`
}
