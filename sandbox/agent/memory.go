package agent

import (
	"strconv"

	"golang.org/x/sys/unix"

	"example.com/kiln/sandbox/wire"
)

// killLargest frees memory where no kernel inside the sandbox does. It kills the process with the most resident
// memory, with all else that its command started, unless that process has less than minBytes.
func (c *children) killLargest(minBytes int64) (wire.Answer, error) {
	pids, err := otherProcesses()
	if err != nil {
		return wire.Answer{}, err
	}
	victim, most := 0, minBytes
	for _, pid := range pids {
		kib, _ := strconv.ParseInt(procField(pid, "status", "\nVmRSS:"), 10, 64) // A process that has ended has none.
		if kib<<10 > most {
			victim, most = pid, kib<<10
		}
	}
	if victim == 0 {
		return wire.Answer{}, nil
	}

	tag := tagOf(victim)
	c.mu.Lock()
	// The steps of a Python session have tags below firstTag.
	ofStep := c.stepOwnsAll || tag == c.stepTag || c.stepDelegates && tag < firstTag
	for _, p := range c.live {
		if p.tag == tag {
			p.limit = wire.LimitMemory
		}
	}
	c.mu.Unlock()
	_ = unix.Kill(victim, unix.SIGKILL) // It may have ended.
	return wire.Answer{Killed: true, KilledStep: ofStep}, c.killTagged(tag)
}
