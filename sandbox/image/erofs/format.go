// Package erofs reads and writes uncompressed EROFS, the read-only file system that sandboxes mount.
// mkfs.erofs 1.5 reads only a tree on the host, where the files of a tenant's image must never be.
package erofs

import (
	"encoding/binary"
	"time"

	"golang.org/x/sys/unix"
)

var le = binary.LittleEndian

// Parts of the format.
const (
	superblockOffset, magic = 1024, 0xe0f5e1e2
	// An inode is compact or extended. Its id counts in the size of a compact one.
	compactSize, extendedSize = 32, 64
	// entrySize is that of a directory's entry, without its name.
	entrySize = 12
	// A file's data lies in consecutive blocks, but with inlineTail the last one follows the inode instead.
	plainLayout, inlineTailLayout = 0, 2
)

// UnusedBytes is the size of the start of a file, which the format leaves to others.
const UnusedBytes = superblockOffset

// Attr is a file's type, permissions, owner and time.
type Attr struct {
	// Mode is as in stat(2).
	Mode     uint16
	UID, GID uint32
	ModTime  time.Time
}

// Type returns one of unix.S_IFREG and its like.
func (a Attr) Type() uint16 { return a.Mode & unix.S_IFMT }

// IsDir says whether the file is a directory.
func (a Attr) IsDir() bool { return a.Type() == unix.S_IFDIR }

// IsSymlink says whether the file is a symbolic link.
func (a Attr) IsSymlink() bool { return a.Type() == unix.S_IFLNK }

// Equal says whether all attributes are the same.
func (a Attr) Equal(b Attr) bool {
	return a.Mode == b.Mode && a.UID == b.UID && a.GID == b.GID && a.ModTime.Equal(b.ModTime)
}
