package image

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// erofsWriter writes an uncompressed EROFS file in one pass: the files' bytes as they come, then the directories,
// the inodes and the superblock. mkfs.erofs 1.5 reads only a tree on the host, where a sandbox's files must never be.
type erofsWriter struct {
	file   *os.File
	out    *bufio.Writer
	blocks uint32 // How many are written.
	nodes  []*node
}

// node is one inode.
type node struct {
	mode     uint16
	uid, gid uint32
	modified time.Time
	links    uint32
	size     int64
	// firstBlock is where its bytes are, and id is its number in directories.
	firstBlock uint32
	id         uint64
	children   map[string]*node
}

const (
	writtenBlockBits = 12
	writtenBlockSize = 1 << writtenBlockBits
)

var zeroBlock [writtenBlockSize]byte

func newEROFSWriter(file *os.File) *erofsWriter {
	w := &erofsWriter{file: file, out: bufio.NewWriterSize(file, 1<<20), blocks: 1}
	_, _ = w.out.Write(zeroBlock[:]) // It is room for the superblock. Flush reports any error.
	return w
}

// newNode returns a file that is in no directory yet. The first must be the root.
func (w *erofsWriter) newNode(mode uint16) *node {
	// Ids start above 0, which programs take for no inode.
	n := &node{mode: mode, id: uint64(len(w.nodes)+1) * extendedSize / compactSize}
	if n.isDir() {
		n.children = map[string]*node{}
	}
	w.nodes = append(w.nodes, n)
	return n
}

func (n *node) isDir() bool { return n.mode&unix.S_IFMT == unix.S_IFDIR }

// writeData gives a file its bytes.
func (w *erofsWriter) writeData(n *node, data io.Reader) (err error) {
	n.firstBlock = w.blocks
	n.size, err = w.out.ReadFrom(data)
	if err != nil {
		return err
	}
	padding := -n.size & (writtenBlockSize - 1)
	w.blocks += uint32((n.size + padding) / writtenBlockSize)
	_, err = w.out.Write(zeroBlock[:padding])
	return err
}

// finish writes all that is not the files' bytes.
func (w *erofsWriter) finish() error {
	root := w.nodes[0]
	if err := w.writeDir(root, root); err != nil {
		return err
	}
	table := make([]byte, extendedSize, (len(w.nodes)+1)*extendedSize)
	for _, n := range w.nodes {
		table = n.appendInode(table)
	}
	var inodes node
	if err := errors.Join(w.writeData(&inodes, bytes.NewReader(table)), w.out.Flush()); err != nil {
		return err
	}
	var super [48]byte
	le.PutUint32(super[0:], erofsMagic)
	super[12] = writtenBlockBits
	le.PutUint16(super[14:], uint16(root.id))
	le.PutUint64(super[16:], uint64(len(w.nodes)))
	le.PutUint32(super[36:], w.blocks)
	le.PutUint32(super[40:], inodes.firstBlock)
	_, err := w.file.WriteAt(super[:], superblockOffset)
	return err
}

// writeDir writes a directory and those beneath it, and counts the links in them.
func (w *erofsWriter) writeDir(dir, parent *node) error {
	for _, name := range slices.Sorted(maps.Keys(dir.children)) {
		if child := dir.children[name]; child.isDir() {
			if err := w.writeDir(child, dir); err != nil {
				return err
			}
		}
	}
	dir.children["."], dir.children[".."] = dir, parent
	var data []byte
	for names := slices.Sorted(maps.Keys(dir.children)); len(names) > 0; {
		data = append(data, zeroBlock[:-len(data)&(writtenBlockSize-1)]...)
		data, names = dir.appendBlock(data, names)
	}
	return w.writeData(dir, bytes.NewReader(data))
}

// appendBlock appends as many of a directory's entries as fit in a block, and returns the names that are left.
func (n *node) appendBlock(data []byte, names []string) (_ []byte, rest []string) {
	count := 0
	for size := 0; count < len(names) && size+entrySize+len(names[count]) <= writtenBlockSize; count++ {
		size += entrySize + len(names[count])
	}
	nameOffset := count * entrySize
	for _, name := range names[:count] {
		child := n.children[name]
		child.links++
		data = le.AppendUint64(data, child.id)
		data = le.AppendUint16(data, uint16(nameOffset))
		data = append(data, entryTypes[child.mode&unix.S_IFMT], 0)
		nameOffset += len(name)
	}
	return append(data, strings.Join(names[:count], "")...), names[count:]
}

var entryTypes = map[uint16]byte{unix.S_IFREG: 1, unix.S_IFDIR: 2, unix.S_IFCHR: 3, unix.S_IFLNK: 7}

// appendInode appends an extended inode, whose data is in consecutive blocks.
func (n *node) appendInode(table []byte) []byte {
	const extended = 1
	var raw [extendedSize]byte
	le.PutUint16(raw[0:], extended)
	le.PutUint16(raw[4:], n.mode)
	le.PutUint64(raw[8:], uint64(n.size))
	le.PutUint32(raw[16:], n.firstBlock)
	le.PutUint32(raw[20:], uint32(n.id))
	le.PutUint32(raw[24:], n.uid)
	le.PutUint32(raw[28:], n.gid)
	le.PutUint64(raw[32:], uint64(n.modified.Unix()))
	le.PutUint32(raw[40:], uint32(n.modified.Nanosecond()))
	le.PutUint32(raw[44:], n.links)
	return append(table, raw[:]...)
}
