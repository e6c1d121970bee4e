package agent

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"example.com/kiln/sandbox/wire"
)

// prepareDisk puts the scratch directories on the writable root, so that they count against the disk and not memory.
func prepareDisk() error {
	// gVisor covers an empty /tmp with a tmpfs of its own. EINVAL says that nothing is mounted there.
	if err := unix.Unmount(wire.TempDir, 0); err != nil && !errors.Is(err, unix.EINVAL) {
		return os.NewSyscallError("unmount "+wire.TempDir, err)
	}
	return errors.Join(
		os.Chown(wire.WorkDir, wire.JobUID, wire.JobGID),
		os.Chown(wire.HomeDir, wire.JobUID, wire.JobGID),
	)
}
