// Package sandbox runs commands in isolated environments that are used once.
//
// A Backend only creates, measures and destroys an instance. Placing files,
// running commands, deadlines and output caps are written once, in Sandbox, so
// that they are the same on every backend. The package knows nothing of jobs.
package sandbox

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"slices"
	"time"
)

// Backend is one way to isolate code.
type Backend interface {
	// Name is "container", "docker", "gvisor" or "firecracker".
	Name() string
	// Start creates a new instance and starts the agent in it. A limit that
	// cannot be applied is an error. The instance outlives ctx, but not this process.
	Start(ctx context.Context, spec Spec) (Instance, error)
	// MaxLayers is the most shared layers that an Image may have.
	MaxLayers() int
	// Sweep removes all that the backends of dead processes left on this host,
	// and nothing of a live one.
	Sweep(ctx context.Context) error
	// Close removes what the backend keeps for itself. Its instances are destroyed first.
	Close() error
}

// LayerMounter is a Backend that takes Spec.Layers, up to two.
type LayerMounter interface {
	MountsLayers()
}

// Instance is one container, gVisor sandbox or microVM. Reads and writes reach the agent in it.
type Instance interface {
	io.ReadWriter
	// Measure reads the host's own counters. It works after the instance has died.
	Measure() (Measurement, error)
	// Destroy kills every process, removes every trace and unblocks reads and
	// writes. It tries each step whatever fails, and can be repeated.
	Destroy() error
}

// Stacked is an Instance whose backend has stacked the image's layers itself, so that the agent finds none.
type Stacked interface {
	LayersAreStacked()
}

// Measurement holds counters that only grow over an instance's life. A backend
// whose agent meters the job inside a guest leaves CPU and PeakMemoryBytes zero.
type Measurement struct {
	CPU time.Duration
	// PeakMemoryBytes leaves out the sandbox's own overhead.
	PeakMemoryBytes int64
	OOMKills        int64
}

// Image is a root file system, converted by package image.
type Image struct {
	Name string
	// Digest identifies the content, as "sha256:…".
	Digest string
	// RootFS is the path of an uncompressed EROFS file on the host.
	RootFS string
	// Layers has the paths of the shared layers that lie beneath RootFS, lowest first: see package layer.
	Layers []string
	// Env holds the image's own NAME=value settings.
	Env []string
	// LayerDigests names all the shared layers that the image was made of, mounted or not. A host's own image has none.
	LayerDigests []string
	// ScratchFiles says that it has files in wire.ScratchDirs, which only a LayerMounter shows.
	ScratchFiles bool
	// Recipe identifies the recipe of a built-in image. It is equal on hosts that have each built their own.
	Recipe string
}

// String gives the name with the digest.
func (i Image) String() string { return i.Name + "@" + i.Digest }

// Spec is all that is fixed when a sandbox starts.
type Spec struct {
	Image Image
	// MemoryBytes is what the job may hold. A backend adds its own overhead.
	MemoryBytes int64
	CPUs        float64
	// Pids bounds the job's processes and threads together.
	Pids int
	// DiskBytes is the size of each of wire.ScratchDirs, and of the changes beneath Writable.
	DiskBytes int64
	// Writable lists directories of the image that the job may change. The agent
	// mounts them, so it needs CAP_SYS_ADMIN until it has, and then drops it.
	Writable []string
	// Disk makes the whole image writable, in place of Writable. The changes, and the scratch
	// directories but for wire.ShmDir, then share DiskBytes of the host's disk and take no memory.
	Disk bool
	// Root lets commands run as any user. Image should then have its real owners: see image.Store.WithOwners.
	// Such a job can take the agent over, so the host believes none of the agent's measurements in the job's favour.
	Root bool
	GPUs int
	// LongLived is for a sandbox that runs several commands, and should survive one that takes too much memory.
	LongLived bool
	// Workload tells a backend what to tune for.
	Workload Workload
	// Checkpoint, if set, is a directory that Sandbox.Checkpoint wrote for an otherwise equal spec.
	// The sandbox starts with the files and processes that are saved there.
	Checkpoint string
	// Layers has files that layer.WriteChanges wrote, oldest first. The sandbox starts with those changes, which count
	// against none of its limits. They need a LayerMounter. SaveChanges leaves their files out.
	Layers []string
	// Warm is an interpreter to start ahead of the job. A backend that has no
	// template with it ignores it.
	Warm *Warm
	// Preload starts a server that the job would otherwise start itself. It runs for a boot snapshot, and in an idle spare.
	Preload *Preload
}

// Preload is a command that returns once it has started a server, or has had it touch its memory. It runs in the root directory.
type Preload struct {
	User      string
	Argv, Env []string
}

// Workload is the kind of work that a sandbox is for.
type Workload int

const (
	// WorkloadSnippet is a short program, most of whose cost is the sandbox's start.
	WorkloadSnippet Workload = iota
	// WorkloadTools is work such as a test suite or a build, which makes many system calls.
	WorkloadTools
)

// Warm is an interpreter that pauses itself just before it would read its program.
type Warm struct {
	// Support is placed in wire.SupportDir first.
	Support []File
	Argv    []string
	Env     []string
	Dir     string
}

// maxStackBytes is the largest stack that gVisor maps, so no backend starts with more.
const maxStackBytes = 128 << 20

// StackBytes is the soft stack limit of the job's processes. It is at most half the
// memory, so that endless recursion ends in SIGSEGV.
func (s Spec) StackBytes() int64 { return min(s.MemoryBytes/2, maxStackBytes) }

// PipesStdin says whether an input of that size would take so much of the job's memory as a file that it is a pipe.
// A command with such an input starts cold.
func (s Spec) PipesStdin(bytes int) bool { return int64(bytes) > s.MemoryBytes/16 }

// AllLayers returns the image's shared layers, and then the layers of changes.
func (s Spec) AllLayers() []string { return slices.Concat(s.Image.Layers, s.Layers) }

// Layered says whether the agent has to stack layers.
func (s Spec) Layered() bool { return len(s.Image.Layers)+len(s.Layers) > 0 }

// Key is equal for specs that give interchangeable sandboxes.
func (s Spec) Key() string {
	hash := sha256.New()
	// An image and its copy with real owners have one digest, but different bytes.
	fmt.Fprintf(hash, "%s %q", s.Image.Digest, s.Image.RootFS)
	fmt.Fprintf(hash, " %d %g %d %d %q %d", s.MemoryBytes, s.CPUs, s.Pids, s.DiskBytes, s.Writable, s.GPUs)
	fmt.Fprintf(hash, " %t %t %t %d %q %q", s.Disk, s.Root, s.LongLived, s.Workload, s.Checkpoint, s.AllLayers())
	if s.Warm != nil {
		fmt.Fprintf(hash, " %q %q %q", s.Warm.Argv, s.Warm.Env, s.Warm.Dir)
		for _, file := range s.Warm.Support {
			fmt.Fprintf(hash, " %q %d ", file.Path, len(file.Data))
			hash.Write(file.Data)
		}
	}
	if s.Preload != nil {
		fmt.Fprintf(hash, " %q", *s.Preload)
	}
	return hex.EncodeToString(hash.Sum(nil)[:12])
}
