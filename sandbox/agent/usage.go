package agent

import (
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"example.com/kiln/sandbox/wire"
)

// readUsage returns the resident memory of all processes but the agent, and the space in use where the job works.
func readUsage() (wire.Answer, error) {
	var usage wire.Usage
	pids, err := otherProcesses()
	if err != nil {
		return wire.Answer{}, err
	}
	for _, pid := range pids {
		kib, _ := strconv.ParseInt(procField(pid, "status", "\nVmRSS:"), 10, 64) // A process that has ended has none.
		usage.MemoryBytes += kib << 10
	}
	var disk unix.Statfs_t
	err = unix.Statfs(wire.WorkDir, &disk)
	usage.DiskBytes = int64(disk.Blocks-disk.Bfree) * disk.Bsize
	return wire.Answer{Usage: usage}, os.NewSyscallError("statfs", err)
}
