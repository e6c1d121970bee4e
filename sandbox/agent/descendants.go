package agent

import (
	"bytes"
	"os"
	"strconv"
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

// tagNextCommand gives a new tag to the processes that the agent starts from now on.
func (a *agent) tagNextCommand() error {
	a.tagged++
	return os.NewSyscallError("set RLIMIT_MSGQUEUE", setSoftLimit(unix.RLIMIT_MSGQUEUE, a.tag()))
}

func (a *agent) tag() uint64 { return firstTag + a.tagged%tagCount }

// killDescendants kills all that the last tagged command started, and waits until it has died.
func (a *agent) killDescendants() error {
	tag, killed := strconv.FormatUint(a.tag(), 10), map[int]bool{}
	// Nothing is reaped meanwhile. A process that forks and exits during a pass thus
	// stays in sight as a zombie, and causes another pass, which finds its child.
	for known := -1; known < len(killed); {
		known = len(killed)
		entries, err := os.ReadDir("/proc")
		if err != nil {
			return err
		}
		for _, entry := range entries {
			pid, err := strconv.Atoi(entry.Name())
			if err == nil && pid != 1 && !killed[pid] && procField(pid, "limits", "\nMax msgqueue size") == tag {
				killed[pid] = true
				_ = unix.Kill(pid, unix.SIGKILL) // It may have ended.
			}
		}
	}

	const timeout = 5 * time.Second
	deadline := time.Now().Add(timeout)
	for pid := range killed {
		for isRunning(pid) && time.Now().Before(deadline) {
			time.Sleep(time.Millisecond)
		}
	}
	a.reap(nil)
	return nil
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
