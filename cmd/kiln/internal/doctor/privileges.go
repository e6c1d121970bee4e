package doctor

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"example.com/kiln/sandbox/cgroup"
)

// Privileges says in one sentence why this process cannot make sandboxes
// itself, as the gVisor and Firecracker backends do. Root in a container often cannot.
func Privileges() error {
	if _, err := root(); err != nil {
		return err
	}
	_, err := cgroups()
	return err
}

func root() (string, error) {
	if os.Geteuid() != 0 {
		return "", errors.New("sandboxes need root, to set their limits; run kiln with sudo")
	}
	var sets [2]unix.CapUserData
	if err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]); err != nil {
		return "", fmt.Errorf("read this process's capabilities: %w", err)
	}
	if sets[0].Effective&(1<<unix.CAP_SYS_ADMIN) == 0 {
		return "", errors.New("sandboxes need CAP_SYS_ADMIN, which root lacks here; if this is a container, run it with --privileged")
	}
	return "yes", nil
}

func cgroups() (string, error) {
	own, err := cgroup.OfProcess(os.Getpid())
	if err != nil {
		return "", err
	}
	for _, dir := range slices.Sorted(maps.Values(own.Dirs)) {
		// For a user other than root, a denied write is normal and is no fault of the host.
		if err := unix.Access(dir, unix.W_OK); errors.Is(err, unix.EROFS) || err != nil && os.Geteuid() == 0 {
			return "", fmt.Errorf("sandboxes need cgroups, and %s cannot be written (%w); if this is a container, run it with --privileged on an engine that runs as root", dir, err)
		}
	}
	if own.Unified {
		return "v2", nil
	}
	return "v1", nil
}
