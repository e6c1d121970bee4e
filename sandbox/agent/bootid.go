package agent

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"example.com/kiln/sandbox/wire"
)

// Sandboxes that start from one boot snapshot have one boot_id, by which programs tell whether their locks and
// pid files are stale. So a sandbox that is used as a machine, with root and a disk, gets a file in its place.

// coverBootID mounts that file, or returns nil if the sandbox gets none.
func coverBootID(hello wire.Hello) (*os.File, error) {
	if !hello.Root || !hello.Disk {
		return nil, nil
	}
	const name = wire.SupportDir + "/.boot_id"
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE, 0o444)
	if err != nil {
		return nil, err
	}
	if err := unix.Mount(name, "/proc/sys/kernel/random/boot_id", "", unix.MS_BIND, ""); err != nil {
		return nil, errors.Join(os.NewSyscallError("mount boot_id", err), file.Close())
	}
	return file, nil
}

func (a *agent) setBootID(id string) error {
	if a.bootID == nil || id == "" {
		return nil
	}
	_, err := a.bootID.WriteAt([]byte(id+"\n"), 0)
	return err
}
