package cgroup

import "errors"

// MemoryBytes returns all the memory that is charged to the group. It is much cheaper to read than UnreclaimableBytes.
func (g *Group) MemoryBytes() (int64, error) {
	if g.Unified {
		return g.readNumber(memory, "memory.current", "")
	}
	return g.readNumber(memory, "memory.usage_in_bytes", "")
}

// UnreclaimableBytes returns the group's memory that the kernel cannot take back: all but its cache of files.
func (g *Group) UnreclaimableBytes() (int64, error) {
	cacheKey := "cache"
	if g.Unified {
		cacheKey = "file"
	}
	used, usedErr := g.MemoryBytes()
	cached, cachedErr := g.readNumber(memory, "memory.stat", cacheKey)
	shared, sharedErr := g.readNumber(memory, "memory.stat", "shmem")
	return max(used-cached+shared, 0), errors.Join(usedErr, cachedErr, sharedErr)
}

// KillOneForMemory has the kernel kill only its largest process when the group is out of memory, as v1 always does.
func (g *Group) KillOneForMemory() error {
	if !g.Unified {
		return nil
	}
	return g.write(memory, "memory.oom.group", "0")
}
