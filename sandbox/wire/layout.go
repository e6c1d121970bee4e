package wire

import "strconv"

// The user that jobs run as by default. Images are converted so that it owns every file:
// the root is read-only, and ownership only matters beneath a writable path. A sandbox
// with root gets the image with its real owners instead.
const (
	JobUser = "sandbox"
	JobUID  = 1000
	JobGID  = 1000
)

// Hostname is the name of every sandbox. It resolves to the loopback address.
const Hostname = "sandbox"

// Paths that are the same inside every sandbox.
const (
	WorkDir = "/work"
	HomeDir = "/home/sandbox"
	TempDir = "/tmp"
	ShmDir  = "/dev/shm"

	// AgentDir holds the agent, read-only.
	AgentDir  = "/.kiln"
	AgentPath = AgentDir + "/kiln-agent"

	// SupportDir is a tmpfs of SupportBytes that belongs to the agent. The job
	// reads its language's support files there and cannot change them.
	SupportDir   = "/run/kiln"
	SupportBytes = 16 << 20

	// ReplyPath is a FIFO on which a job answers apart from its stdout.
	ReplyPath = SupportDir + "/reply"

	// DiskDir and each LayerDir are mounted only until the agent has stacked them: see Hello.Layers.
	DiskDir = SupportDir + "/.disk"
)

// LayerDir is where a backend mounts the layer with that index in sandbox.Spec.AllLayers.
func LayerDir(index int) string { return SupportDir + "/.layers/" + strconv.Itoa(index) }

// A shared layer of an image has its files twice, with one copy of their bytes: as they really are, and owned by JobUser.
const (
	RealTree = "real"
	JobTree  = "job"
)

// TreeFor returns the tree of a shared layer that a sandbox with or without root gets.
func TreeFor(root bool) string {
	if root {
		return RealTree
	}
	return JobTree
}

// SystemDirs are mounted in every sandbox, and are no part of its changes.
var SystemDirs = []string{"/proc", "/sys", "/dev", SupportDir, AgentDir}

// ScratchDirs are the places that a job can always write to. Each is a tmpfs of the job's disk limit,
// owned by the job's user and allowing execution. In a sandbox with a disk, only ShmDir is a tmpfs.
var ScratchDirs = []string{WorkDir, HomeDir, TempDir, ShmDir}

// ScratchMode returns the mode of one of the ScratchDirs, in octal as a mount option takes it.
func ScratchMode(dir string) string {
	if dir == TempDir || dir == ShmDir {
		return "1777"
	}
	return "0755"
}

// TmpfsDirs returns those of the ScratchDirs that are a tmpfs in a sandbox with or without a disk.
func TmpfsDirs(disk bool) []string {
	if disk {
		return []string{ShmDir}
	}
	return ScratchDirs
}
