// Package cgroup limits, measures and ends groups of host processes, on cgroup
// v1 and v2. The groups that it makes lie beneath the calling process's own.
package cgroup

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// The v1 controllers in use. On v2 they all share one directory.
const (
	memory  = "memory"
	cpu     = "cpu"
	cpuacct = "cpuacct"
	pids    = "pids"
)

var controllers = []string{memory, cpu, cpuacct, pids}

// Group is one cgroup. It can be stored as JSON, to be destroyed by another process.
type Group struct {
	Unified bool `json:"unified"`
	// Dirs maps each controller to the group's directory.
	Dirs map[string]string `json:"dirs"`

	// starter is the id of another process whose thread may be in the group for a moment: see OpenForStarter.
	starter int
}

// Limits bounds a group. Every field is required.
type Limits struct {
	// MemoryBytes bounds memory and swap together.
	MemoryBytes int64
	CPUs        float64
	Pids        int
}

// Usage holds a group's counters.
type Usage struct {
	CPU time.Duration
	// PeakMemoryBytes counts the page cache too. It is zero on v2 before Linux 5.19.
	PeakMemoryBytes int64
	OOMKills        int64
	// ReachedLimit, once there are kills, says that the group's own limit can be their cause, and not the host's.
	ReachedLimit bool
}

// NewChild makes a group beneath g and applies limits to it.
func (g *Group) NewChild(name string, limits Limits) (*Group, error) {
	child, err := g.mkdir(name)
	if err != nil {
		return nil, err
	}
	if err := child.limit(limits); err != nil {
		return nil, errors.Join(fmt.Errorf("apply limits: %w", err), child.Destroy())
	}
	return child, nil
}

func (g *Group) mkdir(name string) (*Group, error) {
	child := g.child(name)
	for _, dir := range child.distinctDirs() {
		if err := os.Mkdir(dir, 0o755); err != nil {
			return nil, errors.Join(fmt.Errorf("make cgroup: %w", err), child.Destroy())
		}
	}
	return child, nil
}

func (g *Group) child(name string) *Group {
	child := &Group{Unified: g.Unified, Dirs: map[string]string{}}
	for controller, dir := range g.Dirs {
		child.Dirs[controller] = filepath.Join(dir, name)
	}
	return child
}

func (g *Group) distinctDirs() []string { return slices.Compact(slices.Sorted(maps.Values(g.Dirs))) }

// CPUPeriodMicros is the period in which a group may use its CPUQuotaMicros.
const CPUPeriodMicros = 100_000

// CPUQuotaMicros is the limit on CPUs as the kernel takes it.
func (l Limits) CPUQuotaMicros() int64 { return int64(math.Round(l.CPUs * CPUPeriodMicros)) }

func (g *Group) limit(limits Limits) error {
	quota := strconv.FormatInt(limits.CPUQuotaMicros(), 10)
	if err := errors.Join(g.write(pids, "pids.max", strconv.Itoa(limits.Pids)), g.LowerMemory(limits.MemoryBytes)); err != nil {
		return err
	}
	if err := g.SetWeight(WeightHigh); err != nil {
		return err
	}
	if !g.Unified {
		return g.write(cpu, "cpu.cfs_quota_us", quota)
	}
	return errors.Join(g.write(memory, "memory.oom.group", "1"), g.write(cpu, "cpu.max", quota+" "+strconv.Itoa(CPUPeriodMicros)))
}

// LowerMemory sets the limit on memory and swap together. It must not be above the present one.
func (g *Group) LowerMemory(limit int64) error {
	bytes := strconv.FormatInt(limit, 10)
	if g.Unified {
		return errors.Join(g.write(memory, "memory.max", bytes), g.limitSwap("memory.swap.max", "0"))
	}
	return errors.Join(g.write(memory, "memory.limit_in_bytes", bytes), g.limitSwap("memory.memsw.limit_in_bytes", bytes))
}

// limitSwap keeps a group from passing its memory limit by swapping, on a
// kernel that may have been built or booted without the means to say so.
func (g *Group) limitSwap(file, value string) error {
	err := g.write(memory, file, value)
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if !g.Unified {
		return g.write(memory, "memory.swappiness", "0")
	}
	var info unix.Sysinfo_t
	if err := unix.Sysinfo(&info); err != nil || info.Totalswap == 0 {
		return err
	}
	return errors.New("the host has swap that cgroups cannot limit; run swapoff -a, or boot with swapaccount=1")
}

// CPUTime reads only Usage.CPU.
func (g *Group) CPUTime() (time.Duration, error) {
	if g.Unified {
		microseconds, err := g.readNumber(cpu, "cpu.stat", "usage_usec")
		return time.Duration(microseconds) * time.Microsecond, err
	}
	nanoseconds, err := g.readNumber(cpuacct, "cpuacct.usage", "")
	return time.Duration(nanoseconds), err
}

// Usage reads the group's counters.
func (g *Group) Usage() (Usage, error) {
	var cpuTime time.Duration
	var peak, kills int64
	var errs [4]error
	cpuTime, errs[0] = g.CPUTime()
	if g.Unified {
		kills, errs[1] = g.readNumber(memory, "memory.events", "oom_kill")
		peak, _ = g.readNumber(memory, "memory.peak", "") // Older kernels lack it.
	} else {
		kills, errs[1] = g.readNumber(memory, "memory.oom_control", "oom_kill")
		peak, errs[2] = g.readNumber(memory, "memory.max_usage_in_bytes", "")
	}
	usage := Usage{CPU: cpuTime, PeakMemoryBytes: peak, OOMKills: kills}
	if kills > 0 {
		usage.ReachedLimit, errs[3] = g.reachedLimit(peak)
	}
	return usage, errors.Join(errs[:]...)
}

func (g *Group) reachedLimit(peak int64) (bool, error) {
	if g.Unified {
		times, err := g.readNumber(memory, "memory.events", "oom")
		return times > 0, err
	}
	// The charge that failed was at most a huge page.
	limit, err := g.readNumber(memory, "memory.limit_in_bytes", "")
	return peak >= limit-4<<20, err
}

// Limits reads the group's limits back from the kernel. It fails if one is not set.
func (g *Group) Limits() (Limits, error) {
	memoryFile, cpuFile := "memory.limit_in_bytes", "cpu.cfs_quota_us"
	if g.Unified {
		memoryFile, cpuFile = "memory.max", "cpu.max"
	}
	bytes, memoryErr := g.readNumber(memory, memoryFile, "")
	quota, cpuErr := g.readNumber(cpu, cpuFile, "")
	tasks, pidsErr := g.readNumber(pids, "pids.max", "")
	return Limits{MemoryBytes: bytes, CPUs: float64(quota) / CPUPeriodMicros, Pids: int(tasks)}, errors.Join(memoryErr, cpuErr, pidsErr)
}

func (g *Group) write(controller, file, value string) error {
	return writeFile(filepath.Join(g.Dirs[controller], file), value)
}

// readNumber reads the number after key in a file, or its first word if key is empty.
func (g *Group) readNumber(controller, file, key string) (int64, error) {
	path := filepath.Join(g.Dirs[controller], file)
	words, err := readWords(path)
	if err != nil {
		return 0, err
	}
	index := slices.Index(words, key) + 1
	if index == len(words) || index == 0 && key != "" {
		return 0, fmt.Errorf("%s has no %q", path, key)
	}
	number, err := strconv.ParseInt(words[index], 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%s: %w", path, err)
	}
	return number, nil
}

// writeFile and readWords use bare descriptors: os.File would register each
// of these files with the poller, which costs more than the work.
func writeFile(path, value string) error {
	fd, err := unix.Open(path, unix.O_WRONLY|unix.O_CLOEXEC, 0)
	if err == nil {
		defer unix.Close(fd)
		_, err = unix.Write(fd, []byte(value))
	}
	if err != nil {
		return fmt.Errorf("write %q to %s: %w", value, path, err)
	}
	return nil
}

func readWords(path string) ([]string, error) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	defer unix.Close(fd)
	var text strings.Builder
	var buffer [1024]byte
	for {
		n, err := unix.Read(fd, buffer[:])
		if err != nil {
			return nil, &fs.PathError{Op: "read", Path: path, Err: err}
		}
		if n == 0 {
			return strings.Fields(text.String()), nil
		}
		text.Write(buffer[:n])
	}
}
