package firecracker

import (
	"errors"
	"fmt"
	"math"

	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/wire"
)

const (
	mib      = 1 << 20
	maxVCPUs = 32 // Firecracker's limit.
	// guestOverheadBytes holds the guest's kernel and agent.
	guestOverheadBytes = 64 * mib
	// vmmOverheadBytes holds Firecracker itself and what KVM keeps for it.
	vmmOverheadBytes = 64 * mib
	// pageOverheadShare is the part of any memory that goes on describing its pages, rounded up.
	pageOverheadShare = 32
)

// size is what a snapshot fixes of a machine.
type size struct {
	vcpus     int
	memoryMiB int64
}

// checkSpec refuses limits that a microVM cannot be held to.
func checkSpec(spec sandbox.Spec) error {
	switch {
	case spec.GPUs > 0:
		return errors.New("the firecracker backend has no GPUs")
	case spec.Checkpoint != "":
		return sandbox.ErrIncompatibleCheckpoint
	case !(spec.CPUs > 0 && spec.CPUs <= maxVCPUs):
		return fmt.Errorf("a microVM has more than 0 and at most %d CPUs, not %g", maxVCPUs, spec.CPUs)
	case spec.MemoryBytes <= 0 || spec.DiskBytes <= 0 || spec.Pids <= 0:
		return errors.New("the memory, disk and process limits must be positive")
	}
	return nil
}

// sizeFor makes room for the job's memory and, beside it, for the files that
// the agent places. Pages that the guest never touches cost the host nothing.
func sizeFor(spec sandbox.Spec) size {
	bytes := spec.MemoryBytes + wire.SupportBytes + guestOverheadBytes
	if !spec.Disk {
		bytes += spec.DiskBytes
	}
	bytes += bytes / pageOverheadShare
	return size{vcpus: int(math.Ceil(spec.CPUs)), memoryMiB: (bytes + mib - 1) / mib}
}

// hostMemoryBytes is the limit of the whole VM on the host.
func (s size) hostMemoryBytes() int64 {
	guest := s.memoryMiB * mib
	return guest + guest/pageOverheadShare + vmmOverheadBytes
}

// hostThreads leaves room for Firecracker's own threads and KVM's beside the vCPUs.
func (s size) hostThreads() int { return s.vcpus + 16 }
