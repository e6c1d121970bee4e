package gvisor

// MemoryInUse implements sandbox.MemoryReporter. For a small sandbox it saves the cost of leaving out the cache of files.
func (in *instance) MemoryInUse() (int64, error) {
	used, err := in.cgroup.MemoryBytes()
	if err != nil || used <= bootBytes {
		return used, err
	}
	return in.cgroup.UnreclaimableBytes()
}
