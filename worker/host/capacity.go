package host

import (
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"example.com/kiln/jobs"
	"example.com/kiln/sandbox/cgroup"
	"example.com/kiln/store"
	"example.com/kiln/worker/runner"
)

// Capacity returns what a worker with that many slots may give to jobs on this host: its
// cores and nine tenths of its memory. More slots than cores means that the operator
// wants to oversubscribe, so the capacity then fits that many jobs with the default limits.
func Capacity(slots int) store.Resources {
	return capacity(slots, runtime.GOMAXPROCS(0), memoryBytes())
}

func capacity(slots, cores int, memory int64) store.Resources {
	limits, _ := jobs.Limits{}.Resolve(jobs.Limits{}) // The defaults are valid.
	_, defaultJob := runner.Demand(&jobs.Job{Limits: limits})
	// Even the smallest host must accept one job with the default limits. Few jobs use all their memory.
	least := defaultJob
	if slots > cores {
		least *= int64(slots)
	}
	return store.Resources{CPUs: float64(max(slots, cores)), MemoryBytes: max(memory/10*9, least)}
}

// memoryBytes returns the host's memory, or the limit of a cgroup that we are in if that is lower.
func memoryBytes() int64 {
	var info unix.Sysinfo_t
	_ = unix.Sysinfo(&info) // It fails only for a bad pointer.
	memory := int64(info.Totalram) * int64(info.Unit)
	own, err := cgroup.OfProcess(os.Getpid())
	if err != nil {
		return memory
	}
	for dir := own.Dirs["memory"]; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		for _, name := range []string{"memory.max", "memory.limit_in_bytes"} {
			text, _ := os.ReadFile(filepath.Join(dir, name))
			if limit, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64); err == nil {
				memory = min(memory, limit)
			}
		}
	}
	return memory
}
