package firecracker

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
)

// minDiskBytes is the least that ext4 can be made in.
const minDiskBytes = 1 * mib

// makeDisk writes an empty, sparse ext4 file that owner may change. Its size bounds what a guest can put on the host's disk.
func makeDisk(path string, bytes int64, owner int) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(file.Truncate(max(bytes, minDiskBytes)), file.Chown(owner, owner), file.Close()); err != nil {
		return err
	}
	// The disk ends with its VM, so it needs no journal. Repositories have many small files, and so need many inodes.
	// Smaller inodes would have times in whole seconds, by which the agent could not tell what has changed.
	mkfs := exec.Command("mkfs.ext4", "-q", "-F", "-m0", "-b4096", "-i8192", "-I256", "-O^has_journal,^resize_inode", "-Elazy_itable_init=1,nodiscard", path) //nolint:noctx // It takes milliseconds.
	if output, err := mkfs.CombinedOutput(); err != nil {
		return fmt.Errorf("mkfs.ext4, from the package e2fsprogs: %w: %s", err, output)
	}
	return nil
}
