package agent

import (
	"bytes"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// In a held sandbox the processes of several commands live side by side. Process
// groups, sessions and parents do not say which command started one, since a daemon
// changes all three, and not every backend has cgroups inside. So each command gets
// a tag that fork and exec hand down: its own value of the soft RLIMIT_MSGQUEUE, a
// limit that programs leave alone. A process that sets that limit outlives its
// command, but is still held by the sandbox's limits.
//
// The tags lie just below Linux's default. Python's session tags its steps from
// the range below this one: see session_server.py.
const (
	// MessageQueueBytes is the hard limit that the agent needs.
	MessageQueueBytes = 819_200

	firstTag = 600_000
	tagCount = 200_000
)

// children is what the agent knows of the processes that it has started.
type children struct {
	// mu is held while a process is started or reaped, and guards the other fields.
	mu sync.Mutex
	// tagged counts the commands that have had a tag. stepTag is that of the host's last Run.
	tagged  uint64
	stepTag uint64
	// stepOwnsAll says that the last Run was a plain job, to which every process counts. stepDelegates is its Delegates.
	stepOwnsAll, stepDelegates bool
	// live lists the live processes, oldest first.
	live []*liveProcess
}

// tagNextCommand gives a new tag to the processes that the agent starts from now on. The caller holds mu.
func (c *children) tagNextCommand() (tag uint64, err error) {
	c.tagged++
	tag = firstTag + c.tagged%tagCount
	return tag, os.NewSyscallError("set RLIMIT_MSGQUEUE", setSoftLimit(unix.RLIMIT_MSGQUEUE, tag))
}

func tagOf(pid int) uint64 {
	tag, _ := strconv.ParseUint(procField(pid, "limits", "\nMax msgqueue size"), 10, 64) // Zero is no command's tag.
	return tag
}

// killStep kills all that the host's last Run started.
func (c *children) killStep() error {
	c.mu.Lock()
	tag := c.stepTag
	c.mu.Unlock()
	return c.killTagged(tag)
}

// killTagged kills all that one command started, and waits until it has died.
func (c *children) killTagged(tag uint64) error {
	killed, err := c.signalTagged(tag)
	const timeout = 5 * time.Second
	deadline := time.Now().Add(timeout)
	for pid := range killed {
		for isRunning(pid) && time.Now().Before(deadline) {
			time.Sleep(time.Millisecond)
		}
	}
	return err
}

func (c *children) signalTagged(tag uint64) (killed map[int]bool, err error) {
	// Nothing is reaped meanwhile. A process that forks and exits during a pass thus
	// stays in sight as a zombie, and causes another pass, which finds its child.
	c.mu.Lock()
	defer c.mu.Unlock()
	killed = map[int]bool{}
	for known := -1; known < len(killed); {
		known = len(killed)
		pids, err := otherProcesses()
		if err != nil {
			return killed, err
		}
		// Parents mostly have the lower ids, and one that outlived its child would go on with its script.
		slices.Sort(pids)
		for _, pid := range pids {
			if !killed[pid] && tagOf(pid) == tag {
				killed[pid] = true
				_ = unix.Kill(pid, unix.SIGKILL) // It may have ended.
			}
		}
	}
	return killed, nil
}

// otherProcesses lists every process but the agent.
func otherProcesses() (pids []int, err error) {
	entries, err := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && pid != 1 {
			pids = append(pids, pid)
		}
	}
	return pids, err
}

func isRunning(pid int) bool {
	state := procField(pid, "status", "\nState:")
	return state != "" && state != "Z"
}

// procField returns the word after label in a file of /proc/PID, or "" if the process is gone.
func procField(pid int, file, label string) string {
	text, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/" + file)
	_, rest, _ := bytes.Cut(text, []byte(label))
	for word := range bytes.FieldsSeq(rest) {
		return string(word)
	}
	return ""
}
