package doctor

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

// Capacity is what a worker with that many slots may hand out on this host: its
// cores and nine tenths of its memory. Asking for more slots than cores is asking
// to oversubscribe, and gets room for that many jobs with the default limits.
func Capacity(slots int) store.Resources {
	return capacity(slots, runtime.GOMAXPROCS(0), memoryBytes())
}

func capacity(slots, cores int, memory int64) store.Resources {
	limits, _ := jobs.Limits{}.Resolve(jobs.Limits{}) // The defaults are valid.
	_, usualJob := runner.Demand(&jobs.Job{Limits: limits})
	// Even the smallest host must take one usual job, which seldom uses all that it may.
	promised := usualJob
	if slots > cores {
		promised *= int64(slots)
	}
	return store.Resources{CPUs: float64(max(slots, cores)), MemoryBytes: max(memory/10*9, promised)}
}

// memoryBytes is the host's memory, or the limit of a cgroup that we are in if that is lower.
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
