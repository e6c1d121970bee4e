package image

import (
	"archive/tar"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"example.com/kiln/sandbox/wire"
)

// Export writes the files of a stored root to archive, and leaves it open for more.
func Export(rootFS string, archive *tar.Writer) error {
	return walkRoot(rootFS, func(header *tar.Header, data io.Reader) error {
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		_, err := io.Copy(archive, data)
		return err
	})
}

// visitor takes the files of a tree as tar entries, each directory before what is in it.
type visitor func(header *tar.Header, data io.Reader) error

// erofs reads the uncompressed files that convert writes. Unlike fsck.erofs it
// needs no room on disk, and keeps hard links.
type erofs struct {
	file      io.ReaderAt
	blockSize int64
	inodes    int64 // The offset of inode 0.
	epoch     int64
	// seen holds the first name of each inode.
	seen map[uint64]string
}

var le = binary.LittleEndian

// Parts of the format.
const (
	superblockOffset, erofsMagic = 1024, 0xe0f5e1e2
	// An inode is compact or extended. Its id counts in the size of a compact one.
	compactSize, extendedSize = 32, 64
	// entrySize is that of a directory's entry, without its name.
	entrySize = 12
)

func walkRoot(rootFS string, visit visitor) error {
	file, err := os.Open(rootFS)
	if err != nil {
		return err
	}
	defer file.Close()
	image, root, err := openEROFS(file)
	if err != nil {
		return err
	}
	return image.walk(".", root, visit)
}

// openEROFS also returns the id of the root directory.
func openEROFS(file *os.File) (image *erofs, root uint64, err error) {
	var super [48]byte
	if _, err := file.ReadAt(super[:], superblockOffset); err != nil || le.Uint32(super[0:]) != erofsMagic || super[12] < 9 || super[12] > 16 {
		return nil, 0, fmt.Errorf("%s is not an EROFS image", file.Name())
	}
	image = &erofs{file: file, blockSize: 1 << super[12], epoch: int64(le.Uint64(super[24:])), seen: map[uint64]string{}}
	image.inodes = int64(le.Uint32(super[40:])) * image.blockSize
	return image, uint64(le.Uint16(super[14:])), nil
}

func (e *erofs) walk(name string, id uint64, visit visitor) error {
	node, err := e.inode(id)
	if err != nil {
		return fmt.Errorf("read %q in the image: %w", name, err)
	}
	header := &tar.Header{Name: name, Mode: int64(node.mode &^ unix.S_IFMT), ModTime: node.modified, Uid: wire.JobUID, Gid: wire.JobGID}
	if first, ok := e.seen[id]; ok {
		header.Typeflag, header.Linkname = tar.TypeLink, first
		return visit(header, bytes.NewReader(nil))
	}
	e.seen[id] = name

	kind := node.mode & unix.S_IFMT
	if kind == unix.S_IFREG {
		header.Typeflag, header.Size = tar.TypeReg, node.size
		return visit(header, node.data)
	}
	data, err := io.ReadAll(node.data)
	if err != nil {
		return fmt.Errorf("read %q in the image: %w", name, err)
	}
	if kind == unix.S_IFLNK {
		header.Typeflag, header.Linkname = tar.TypeSymlink, string(data)
		return visit(header, bytes.NewReader(nil))
	}
	header.Typeflag = tar.TypeDir
	if err := visit(header, bytes.NewReader(nil)); err != nil {
		return err
	}
	return e.eachEntry(data, func(entry string, id uint64) error { return e.walk(path.Join(name, entry), id, visit) })
}

// readDir returns the ids of a directory's files by their names, and none if id is not a directory.
func (e *erofs) readDir(id uint64) (map[string]uint64, error) {
	node, err := e.inode(id)
	if err != nil || node.mode&unix.S_IFMT != unix.S_IFDIR {
		return nil, err
	}
	data, err := io.ReadAll(node.data)
	if err != nil {
		return nil, err
	}
	entries := map[string]uint64{}
	return entries, e.eachEntry(data, func(name string, id uint64) error {
		entries[name] = id
		return nil
	})
}

// eachEntry visits the entries in a directory's data, but for "." and "..".
func (e *erofs) eachEntry(data []byte, visit func(name string, id uint64) error) error {
	for block := range slices.Chunk(data, int(e.blockSize)) {
		if err := eachEntryInBlock(block, visit); err != nil {
			return err
		}
	}
	return nil
}

var errDamaged = errors.New("the image is damaged: remove it and add it again")

// eachEntryInBlock reads one block of a directory: a table of entries, then their names.
func eachEntryInBlock(block []byte, visit func(name string, id uint64) error) error {
	const nameField = 8
	if len(block) < entrySize {
		return errDamaged
	}
	tableEnd := int(le.Uint16(block[nameField:]))
	if tableEnd > len(block) || tableEnd%entrySize != 0 {
		return errDamaged
	}
	for at := 0; at < tableEnd; at += entrySize {
		start, end := int(le.Uint16(block[at+nameField:])), len(block)
		if next := at + entrySize; next < tableEnd {
			end = int(le.Uint16(block[next+nameField:]))
		}
		if start > end || end > len(block) {
			return errDamaged
		}
		name, _, _ := bytes.Cut(block[start:end], []byte{0})
		if string(name) == "." || string(name) == ".." {
			continue
		}
		if err := visit(string(name), le.Uint64(block[at:])); err != nil {
			return err
		}
	}
	return nil
}

type inode struct {
	mode     uint16
	size     int64
	modified time.Time
	data     io.Reader
}

func (e *erofs) inode(id uint64) (inode, error) {
	offset := e.inodes + int64(id)*compactSize
	var raw [extendedSize]byte
	if n, err := e.file.ReadAt(raw[:], offset); n < compactSize {
		return inode{}, err
	}
	format, attributes, firstBlock := le.Uint16(raw[0:]), int64(le.Uint16(raw[2:])), int64(le.Uint32(raw[16:]))
	node := inode{mode: le.Uint16(raw[4:])}
	if extended := format&1 != 0; extended {
		node.size, node.modified = int64(le.Uint64(raw[8:])), time.Unix(int64(le.Uint64(raw[32:])), 0)
		offset += extendedSize
	} else {
		node.size, node.modified = int64(le.Uint32(raw[8:])), time.Unix(e.epoch+int64(le.Uint32(raw[12:])), 0)
		offset += compactSize
	}
	if attributes > 0 {
		offset += 8 + 4*attributes
	}

	// Data lies in consecutive blocks, but the last one may follow the inode instead.
	const plain, inlineTail = 0, 2
	inBlocks := node.size
	switch layout := format >> 1 & 7; layout {
	case plain:
	case inlineTail:
		inBlocks = max(node.size-1, 0) / e.blockSize * e.blockSize
	default:
		return inode{}, fmt.Errorf("data layout %d is not supported", layout)
	}
	node.data = io.MultiReader(
		io.NewSectionReader(e.file, firstBlock*e.blockSize, inBlocks),
		io.NewSectionReader(e.file, offset, node.size-inBlocks),
	)
	return node, nil
}
