package guest

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"example.com/kiln/sandbox/agent"
	"example.com/kiln/sandbox/wire"
)

const jobDir = cgroupDir + "/job"

// jobGroup is the cgroup of the job's processes. The agent stays outside it.
type jobGroup struct {
	fd   int
	peak int64
}

func newJobGroup() (*jobGroup, error) {
	// With the cpu controller, all of the job's processes weigh as much as one thread of the agent.
	if err := os.WriteFile(cgroupDir+"/cgroup.subtree_control", []byte("+memory +pids +cpu"), 0); err != nil {
		return nil, err
	}
	if err := os.Mkdir(jobDir, 0o755); err != nil {
		return nil, err
	}
	fd, err := unix.Open(jobDir, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	return &jobGroup{fd: fd}, os.NewSyscallError("open "+jobDir, err)
}

func (g *jobGroup) limit(hello wire.Hello) error {
	killWholeGroup := "1"
	if hello.LongLived {
		killWholeGroup = "0"
	}
	err := errors.Join(
		os.WriteFile(jobDir+"/memory.max", strconv.AppendInt(nil, hello.MemoryBytes, 10), 0),
		os.WriteFile(jobDir+"/memory.oom.group", []byte(killWholeGroup), 0),
		os.WriteFile(jobDir+"/pids.max", []byte(strconv.Itoa(hello.Pids)), 0),
	)
	if err != nil || !hello.Root {
		return err
	}
	// Root could otherwise raise these limits, up to the size of the VM.
	return mountFrom("", "", cgroupDir, unix.MS_BIND|unix.MS_REMOUNT|unix.MS_RDONLY|dataOnly, "")
}

func (g *jobGroup) CgroupFD() int { return g.fd }

func (g *jobGroup) Read() (agent.Reading, error) {
	micros, cpuErr := sum("cpu.stat", "usage_usec")
	kills, killsErr := sum("memory.events", "oom_kill")
	peak, peakErr := sum("memory.peak", "")
	// The group is charged for the image's pages that it has read, though they can be dropped at any time.
	cached, cachedErr := sum("memory.stat", "active_file", "inactive_file")
	g.peak = max(g.peak, peak-cached)
	reading := agent.Reading{CPU: time.Duration(micros) * time.Microsecond, PeakMemoryBytes: g.peak, OOMKills: kills}
	return reading, errors.Join(cpuErr, killsErr, peakErr, cachedErr)
}

// sum adds the numbers after keys in one of the group's files. The empty key stands for its first word.
func sum(file string, keys ...string) (total int64, err error) {
	text, err := os.ReadFile(jobDir + "/" + file)
	if err != nil {
		return 0, err
	}
	words := append([]string{""}, strings.Fields(string(text))...)
	for _, key := range keys {
		index := slices.Index(words, key) + 1
		if index == 0 || index == len(words) {
			return 0, fmt.Errorf("%s has no %q", file, key)
		}
		number, err := strconv.ParseInt(words[index], 10, 64)
		if err != nil {
			return 0, fmt.Errorf("%s: %w", file, err)
		}
		total += number
	}
	return total, nil
}
