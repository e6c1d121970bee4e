package erofs

import (
	"bufio"
	"bytes"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// Writer writes a file system in one pass: the files' bytes as they come, and then the tree.
// The same calls give the same bytes.
type Writer struct {
	// UUID goes in the superblock. gVisor compares that to tell whether a file has changed since a checkpoint.
	UUID [16]byte

	file   *os.File
	out    *bufio.Writer
	blocks uint32 // How many are written.
}

// Node is a file of the tree that is to be written. A node that is in several directories has hard links.
type Node struct {
	Attr
	// Extent has a regular file's bytes. Several nodes may share one.
	Extent
	// Target is that of a symbolic link.
	Target   string
	Children map[string]*Node

	id     uint64
	links  uint32
	parent *Node
}

// Extent is a run of bytes that a Writer has written.
type Extent struct {
	Size       int64
	firstBlock uint32
}

const (
	blockBits = 12
	blockSize = 1 << blockBits
	// maxInlineBytes is the most of a directory or a link that fits in the block of its inode.
	maxInlineBytes = blockSize - extendedSize
)

var zeroBlock [blockSize]byte

// NewWriter starts a file system in an empty file.
func NewWriter(file *os.File) *Writer {
	// The wrapper hides the file's ReadFrom, which would write in small pieces.
	w := &Writer{file: file, out: bufio.NewWriterSize(struct{ io.Writer }{file}, 1<<20), blocks: 1}
	_, _ = w.out.Write(zeroBlock[:]) // It is room for the superblock. Finish reports any error.
	return w
}

// WriteData writes the bytes of one file.
func (w *Writer) WriteData(data io.Reader) (Extent, error) {
	size, err := w.out.ReadFrom(data)
	if err != nil {
		return Extent{}, err
	}
	extent, padding := Extent{Size: size, firstBlock: w.blocks}, -size&(blockSize-1)
	w.blocks += uint32((size + padding) / blockSize)
	_, err = w.out.Write(zeroBlock[:padding])
	return extent, err
}

// Finish writes the tree, which it changes, and the superblock.
func (w *Writer) Finish(root *Node) error {
	// Ids start above 0, which programs take for no inode.
	table := inodeTable{size: extendedSize}
	root.parent = root
	table.add(root)
	for _, n := range table.nodes {
		if n.Type() == unix.S_IFREG || n.inline() {
			continue
		}
		var err error
		n.Extent, err = w.WriteData(bytes.NewReader(n.metadata()))
		if err != nil {
			return err
		}
	}
	tableBlock := w.blocks
	var written int64
	for _, n := range table.nodes {
		inode := n.encode()
		offset := int64(n.id) * compactSize
		_, _ = w.out.Write(zeroBlock[:offset-written]) // Flush reports any error.
		_, _ = w.out.Write(inode)
		written = offset + int64(len(inode))
	}
	_, _ = w.out.Write(zeroBlock[:-written&(blockSize-1)])
	w.blocks += uint32((written + blockSize - 1) / blockSize)
	if err := w.out.Flush(); err != nil {
		return err
	}

	var super [64]byte
	le.PutUint32(super[0:], magic)
	super[12] = blockBits
	le.PutUint16(super[14:], uint16(root.id))
	le.PutUint64(super[16:], uint64(len(table.nodes)))
	le.PutUint32(super[36:], w.blocks)
	le.PutUint32(super[40:], tableBlock)
	copy(super[48:], w.UUID[:])
	_, err := w.file.WriteAt(super[:], superblockOffset)
	return err
}

// inodeTable gives each node its place, which is also its id.
type inodeTable struct {
	nodes []*Node
	size  int64
}

func (t *inodeTable) add(n *Node) {
	n.links++
	if n.id != 0 {
		return
	}
	if n.Type() != unix.S_IFREG {
		n.Size = int64(len(n.metadata())) // The ids in it are not known yet, but its size is.
	}
	size := int64(extendedSize)
	if n.inline() {
		size += n.Size
	}
	if room := blockSize - t.size%blockSize; size > room {
		t.size += room
	}
	n.id, t.nodes = uint64(t.size/compactSize), append(t.nodes, n)
	t.size += size + -size&(compactSize-1)
	if !n.IsDir() {
		return
	}
	n.links++
	for _, name := range slices.Sorted(maps.Keys(n.Children)) {
		child := n.Children[name]
		if child.IsDir() {
			child.parent = n
			n.links++
		}
		t.add(child)
	}
}

func (n *Node) inline() bool {
	return n.Type() != unix.S_IFREG && n.Size > 0 && n.Size <= maxInlineBytes
}

// metadata returns the data of a file that is not regular: a link's target, or a directory's entries.
func (n *Node) metadata() (data []byte) {
	if !n.IsDir() {
		return []byte(n.Target)
	}
	names := slices.AppendSeq([]string{".", ".."}, maps.Keys(n.Children))
	slices.Sort(names)
	for len(names) > 0 {
		data = append(data, zeroBlock[:-len(data)&(blockSize-1)]...)
		data, names = n.appendBlock(data, names)
	}
	return data
}

// appendBlock appends as many of a directory's entries as fit in a block, and returns the names that are left.
func (n *Node) appendBlock(data []byte, names []string) (_ []byte, rest []string) {
	count := 0
	for size := 0; count < len(names) && size+entrySize+len(names[count]) <= blockSize; count++ {
		size += entrySize + len(names[count])
	}
	nameOffset := count * entrySize
	for _, name := range names[:count] {
		child := n.Children[name]
		switch name {
		case ".":
			child = n
		case "..":
			child = n.parent
		}
		data = le.AppendUint64(data, child.id)
		data = le.AppendUint16(data, uint16(nameOffset))
		data = append(data, entryTypes[child.Type()], 0)
		nameOffset += len(name)
	}
	return append(data, strings.Join(names[:count], "")...), names[count:]
}

var entryTypes = map[uint16]byte{unix.S_IFREG: 1, unix.S_IFDIR: 2, unix.S_IFCHR: 3, unix.S_IFIFO: 5, unix.S_IFLNK: 7}

// encode returns an extended inode, and its data if that is inline.
func (n *Node) encode() []byte {
	const extended = 1
	raw := make([]byte, extendedSize)
	le.PutUint16(raw[0:], extended|plainLayout<<1)
	le.PutUint16(raw[4:], n.Mode)
	le.PutUint64(raw[8:], uint64(n.Size))
	if n.Size > 0 { // A device has its number here.
		le.PutUint32(raw[16:], n.firstBlock)
	}
	le.PutUint32(raw[20:], uint32(n.id))
	le.PutUint32(raw[24:], n.UID)
	le.PutUint32(raw[28:], n.GID)
	le.PutUint64(raw[32:], uint64(n.ModTime.Unix()))
	le.PutUint32(raw[40:], uint32(n.ModTime.Nanosecond()))
	le.PutUint32(raw[44:], n.links)
	if !n.inline() {
		return raw
	}
	le.PutUint16(raw[0:], extended|inlineTailLayout<<1)
	return append(raw, n.metadata()...)
}
